"""Short programs, and what real Paddle makes of each. `behaviour.txt` holds them.

A program is one line, whose last statement is its result. The indented line below it is that
result, or the error. `warns` marks an error that simamp raises only under `--strict`.
"""

import ast
import contextlib
import copy
import importlib
import io
import pathlib

import numpy as np

TABLE = pathlib.Path(__file__).with_suffix(".txt")


def cases():
    lines = [line for line in TABLE.read_text().splitlines() if line and line[0] != "#"]
    return dict(zip(lines[::2], map(str.strip, lines[1::2]), strict=True))


def vocabulary(paddle):
    class Items(paddle.io.Dataset):
        def __init__(self, item, length):
            self.item, self.length = item, length

        def __getitem__(self, index):
            return self.item(index)

        def __len__(self):
            return self.length

    def ramp(*shape):
        return paddle.to_tensor(np.arange(np.prod(shape), dtype="float32").reshape(shape))

    def assigned(x, key, value):
        x[key] = value
        return x

    def steps(schedule):
        return [(schedule(), schedule.step())[0] for _ in range(7)]

    def stats(call):
        with contextlib.redirect_stdout(io.StringIO()):
            with paddle.amp.debugging.collect_operator_stats():
                call()
            return sorted(paddle.base.core.get_low_precision_op_list().items())

    def static(call):
        paddle.enable_static()
        try:
            with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
                return call(paddle.static.data("x", [None, 4]))
        finally:
            paddle.disable_static()

    return {
        "P": paddle, "T": paddle.to_tensor, "Z": paddle.zeros, "nn": paddle.nn, "IO": paddle.io,
        "F": paddle.nn.functional, "O": paddle.optimizer, "LR": paddle.optimizer.lr, "np": np,
        "DL": paddle.io.DataLoader, "io": io, "pathlib": pathlib, "s_": np.s_, "DS": Items,
        "R": ramp, "S": assigned, "steps": steps, "stats": stats, "static": static, "copy": copy,
        "fleet": importlib.import_module(f"{paddle.__name__}.distributed.fleet"),
    }  # fmt: skip


def shown(paddle, value):
    if isinstance(value, paddle.Tensor):
        numbers = " ".join(f"{x:.4g}" for x in value.numpy().ravel().astype("float64"))
        return f"{str(value.dtype).removeprefix('paddle.')}{list(value.shape)}({numbers})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(shown(paddle, item) for item in value)}]"
    if isinstance(value, dict):
        return shown(paddle, list(value.items()))
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def outcome(paddle, program):
    *setup, last = ast.parse(program).body
    names = vocabulary(paddle)
    try:
        with paddle.utils.unique_name.guard():
            exec(compile(ast.Module(setup, []), "program", "exec"), names)
            result = eval(compile(ast.Expression(last.value), "program", "eval"), names)
    except Exception as error:
        return f"raises {type(error).__name__}"
    return shown(paddle, result)
