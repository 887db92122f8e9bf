"""How two runs were set up differently. That explains a difference, and is none by itself."""

import shlex
from collections.abc import Iterator

from simamp.golden.format import Header
from simamp.golden.report import Finding


def descriptor_change(old: Header, new: Header) -> str:
    if old.device != new.device:
        return f"differs: {new.device}, not {old.device}"
    if moved := [
        f"{name}@{revision}, not {name}@{old.revisions[name]}"
        for name, revision in new.revisions.items()
        if old.revisions.get(name, revision) != revision
    ]:
        return f"another revision: {'; '.join(moved)}"
    if old.descriptor_digest != new.descriptor_digest:
        return f"changed since the recording ({new.descriptor or new.device})"
    return "unchanged" + (", but the switches differ" if old.switches != new.switches else "")


def setup_findings(old: Header, new: Header) -> Iterator[Finding]:
    if not (change := descriptor_change(old, new)).startswith("unchanged"):
        yield Finding("descriptor", f"descriptor {change.replace('another', 'at another', 1)}")
    if old.paddle_source != new.paddle_source:
        before, after = old.paddle_source or "none", new.paddle_source or "none"
        text = f"Paddle source borrowed from: {after}, not {before}"
        yield Finding("source", text, expected=before, actual=after)
    if old.args != new.args:
        before, after = shlex.join(old.args), shlex.join(new.args)
        yield Finding("settings", "other arguments", expected=before, actual=after)
    for name, a, b in (
        ("seed", old.seed, new.seed),
        ("ranks", old.ranks, new.ranks),
        ("switches", old.switches, new.switches),
    ):
        if a != b:
            yield Finding("settings", f"{name} {b}, not {a}", expected=str(a), actual=str(b))
