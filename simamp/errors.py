"""The errors that simamp raises on its own account, as opposed to those it raises as Paddle."""


class InputError(ValueError):
    """Bad input from the user. The command line prints the message alone and exits with 2."""


class UnsupportedError(NotImplementedError):
    """Paddle, or the hardware, can do this and simamp cannot."""
