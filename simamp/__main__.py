"""`python -m simamp` is the `simamp` command."""

import sys

from simamp.cli import main

sys.exit(main())
