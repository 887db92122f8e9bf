"""Writing the probe: the experiments' own text, with the shapes of a user's products."""

import ast
import inspect
from collections.abc import Sequence

from simamp.calibrate import bench, collect, experiments
from simamp.calibrate.result import Shape

_HEAD = '''"""Finds out how this machine's device computes. It needs only Paddle and numpy.

    python probe.py [RESULT]

It runs small experiments on Paddle's default device, and saves their results as JSON, by default
in probe-result.json. It reads no data of yours, and uses no network. `simamp calibrate RESULT -o
card.toml` then turns the results into a simulated device.
"""
'''
_TAIL = """
if __name__ == "__main__":
    main(paddle, SHAPES, *sys.argv[1:2])
"""


def probe_text(shapes: Sequence[Shape]) -> str:
    imports, bodies = {"import sys", "import paddle"}, []
    for module in (bench, experiments, collect):
        source = inspect.getsource(module)
        own = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
        imports |= {line for line in map(ast.unparse, own) if "simamp" not in line}
        bodies.append("\n".join(source.splitlines()[own[-1].end_lineno :]) + "\n")
    rows = "".join(f"    {shape!r},\n" for shape in shapes)
    listed = (
        f"# The products to find plans for: dtype, layout, batch, M, K and N.\nSHAPES = [\n{rows}]"
    )
    return "\n".join([_HEAD, *sorted(imports), "", listed, *bodies, _TAIL])
