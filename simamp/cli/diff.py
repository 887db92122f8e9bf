"""`simamp diff`."""

import json
from argparse import Namespace

from simamp.golden.diff import compare
from simamp.golden.report import as_json


def main(options: Namespace) -> int:
    difference = compare(options.expected, options.actual)
    if options.json:
        print(json.dumps(as_json(difference), indent=2))
    else:
        print(difference or "The recordings are equal.")
    return 1 if difference else 0
