"""The errors that simamp raises on its own account, as opposed to those it raises as Paddle."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input from the user. The command line prints the message alone and exits with 2."""


class UnsupportedError(NotImplementedError):
    """Paddle, or the hardware, can do this and simamp cannot."""


class PaddleMismatchWarning(UserWarning):
    """Paddle rejects what simamp goes on to do. Under `--strict`, simamp rejects it too."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a space before it, or nothing."""
    nearest = get_close_matches(word, sorted(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
