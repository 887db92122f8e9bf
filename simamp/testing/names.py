"""Where a test's golden files go: a folder that is safe and distinct on every file system."""

import hashlib
import re
from pathlib import PurePosixPath

_PLAIN = re.compile(r"[a-z0-9_]([a-z0-9_.]{0,58}[a-z0-9_])?")
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def golden_folder(test_id: str) -> str:
    """`<module>/<test>`, for a node id without its device. A leading tests folder is left out."""
    path, _, test = test_id.partition("::")
    parts = PurePosixPath(path).with_suffix("").parts
    parts = parts[1:] if len(parts) > 1 and parts[0] in ("tests", "test") else parts
    # A dot of the path's own must not pass for one that joins two folders.
    module = path if any("." in part for part in parts) else ".".join(parts)
    return f"{_safe(module, plain=module != path)}/{_safe(test)}"


def _safe(name: str, *, plain: bool = True) -> str:
    """A name that had to change gets a dash and a hash, and no plain name has a dash."""
    if plain and _PLAIN.fullmatch(name) and not _RESERVED_ON_WINDOWS.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:10]
    readable = re.sub(r"[^A-Za-z0-9_]+", "_", name)[:48].rstrip("_")
    return f"{readable or '_'}-{digest}"
