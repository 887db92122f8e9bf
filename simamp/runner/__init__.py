"""Running a script in processes of its own, one for each rank.

Scripts keep state in `np.random`, the environment and imported modules, which no Machine isolates.
"""

import os

from simamp.errors import UnsupportedError

if not hasattr(os, "fork"):
    raise UnsupportedError(
        "running a script needs a POSIX system, such as Linux, macOS or WSL. "
        "Here, use `simamp.simulate` or the pytest plugin."
    )
