"""`simamp diff`."""

from argparse import Namespace

from simamp.golden.diff import first_difference


def main(options: Namespace) -> int:
    difference = first_difference(options.expected, options.actual)
    print(difference or "The recordings are equal.")
    return 1 if difference else 0
