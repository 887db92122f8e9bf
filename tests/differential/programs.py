"""Seeded programs of ops, views, in-place writes, hooks and backward passes, as lines of Python.

Every tensor is 2 x 2, or a part of one, so that most lines are valid. Some are not, on purpose.
They keep clear of differences that docs/paddle-programs.md lists: `detach_` beside a subscript that
takes all of a tensor, `clear_grad` of one that never had a gradient, `set_value` on a strided view,
and a hook on the result of a `PyLayer`.
"""

import random

#: In a line, {a} and {b} are matrices, {v} is a vector, {t} is either, and {c} is a number.
MATRICES = (
    "{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {v}", "{a} / ({b} * {b} + 1)", "{a} @ {b}",
    "{a} * {c}", "{a} + {c}", "-{a}", "{a}.tanh()", "{a}.sin()", "{a}.abs()", "{a}.square()",
    "({a} * 0.25).tanh().exp()", "F.relu({a})", "F.sigmoid({a})", "F.softmax({a})", "F.silu({a})",
    "F.leaky_relu({a})", "{a}.clip(-0.6, 0.9)", "{a}.cumsum(0)", "{a}.flip(0)", "{a}.tril()",
    "paddle.maximum({a}, {b})", "paddle.where({a} > 0.1, {a}, {b})", "paddle.stack([{v}, {v}])",
    "{v}.expand([2, 2])", "{a}.clone()", "{a}.astype('float64').astype('float32')",
    "Twice.apply({a}).clone()", "paddle.zeros_like({a})",
    # Views, and what looks like one.
    "{a}.T", "{a}.transpose([1, 0])", "{a}.reshape([2, 2])", "{a}.flatten().reshape([2, 2])",
    "{a}.unsqueeze(0).squeeze(0)", "{a}.detach()", "{a}.data", "{a}.contiguous()", "{a}[0:2]",
    "{a}.astype('float32')", "{a}.to('float32')", "{a}.cpu()", "copy.deepcopy({a})",
)  # fmt: skip
VECTORS = (
    "{a}[0]", "{a}[:, 1]", "{a}.unbind()[1]", "{a}.diagonal()", "{a}.split(2)[0].flatten()",
    "{a}.sum(0)", "{a}.mean(1)", "{a}.max(0)", "{v} * {v}", "{a}[[0, 1], [1, 0]]",
)  # fmt: skip
# `* 1` keeps a source from overlapping the target, which in Paddle would be a race.
WRITES = (
    "{t}.scale_({c})", "{a}.add_({b} * 1)", "{a}.subtract_({v} * 1)", "{a}.multiply_({b} * 1)",
    "{t}.tanh_()",
    "{t}.clip_(-0.6, 0.9)", "F.relu_({t})", "{t}.zero_()", "{t}.fill_({c})", "{t}[0] = {c}",
    "{a}[1] = {v} * 1", "{a}.reshape_([2, 2])", "paddle.assign({b} * 1, {a})",
    "{a}.is_contiguous() and {a}.set_value(np.float32([[{c}, 1], [2, 3]]))",
    "{a}.copy_({b}.detach() * 1, True)",
)  # fmt: skip
SETTINGS = (
    "{t}.stop_gradient = True", "{t}.stop_gradient = False", "{t}.requires_grad = False",
    "{t}.register_hook(lambda g: g * {c})", "{t}.register_hook(lambda g: seen.append(g.numpy()))",
    "{t}.retain_grads()", "{t}.grad is None or {t}.clear_grad()", "{t}.detach_()",
)  # fmt: skip
PASSES = (
    "{z}.sum().backward()", "{z}.sum().backward(retain_graph=True)", "({z} * {a}).sum().backward()",
    "{z}.backward()", "seen += grad({z}, x0)", "seen += grad({z}.sum(), {t})",
)  # fmt: skip
PRELUDE = """
import copy
import numpy as np
F, seen = paddle.nn.functional, []
def grad(y, x):
    return [] if x.stop_gradient or y.stop_gradient else paddle.grad(y, x, allow_unused=True)
class Twice(paddle.autograd.PyLayer):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, dy: dy * 2)
"""


def program(seed):
    """Its lines. The tensors that it makes are x0, x1 and so on."""
    draw = random.Random(seed)
    matrices, vectors, lines = [], [], []

    def recent(names):
        return names[max(draw.randrange(len(names)), draw.randrange(len(names)))]

    def filled(template):
        every = sorted(matrices + vectors, key=lambda name: int(name[1:]))
        return template.format(
            a=recent(matrices), b=draw.choice(matrices), v=recent(vectors), t=recent(every),
            z=recent(every[-3:]), c=draw.choice((0.5, 2.0, -1.5)),
        )  # fmt: skip

    def define(kind, value, prefix=""):
        name = f"x{len(matrices) + len(vectors)}"
        lines.append(f"{prefix}{name} = {value}")
        kind.append(name)

    def row():
        return [round(draw.uniform(-2, 2), 3) for _ in range(2)]

    for stops in (False, draw.random() < 0.3, True):
        define(matrices, f"paddle.to_tensor({[row(), row()]}, stop_gradient={stops})")
    define(vectors, f"paddle.to_tensor({row()}, stop_gradient={draw.random() < 0.5})")
    define(matrices, "x0 * x1")
    for _ in range(draw.randint(3, 9)):
        (kind,) = draw.choices((MATRICES, VECTORS, WRITES, SETTINGS, PASSES), (9, 3, 4, 2, 2))
        is_untaped = kind is not PASSES and draw.random() < (0.3 if kind is WRITES else 0.05)
        prefix, line = "with paddle.no_grad(): " * is_untaped, filled(draw.choice(kind))
        if kind is MATRICES or kind is VECTORS:
            define(matrices if kind is MATRICES else vectors, line, prefix)
        else:
            lines.append(prefix + line)
    if any("detach_" in line for line in lines):
        lines = [line.replace("[0:2]", ".clone()") for line in lines]
    return [*lines, filled(draw.choice(PASSES))]
