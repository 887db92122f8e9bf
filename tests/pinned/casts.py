"""The dtypes that an op's kernel gets, by the dtypes that it was given.

`f` is float32, `h` float16, `b` bfloat16, `d` float64 and `i` int64. A cell has one word for each
of LEVELS, or a single word if they agree. `*` marks a fallback to the CPU, and `-` an error.
"""

from simamp import paddle
from simamp.engine.events import OpEvent
from tests.pinned.digests import FAMILIES, fresh

F = paddle.nn.functional
KEYS, COLUMNS = ["op", "inputs", "amp"], [*FAMILIES, "v100@1", "npu.toml"]
LEVELS = [{"level": level} for level in ("O0", "OD", "O1", "O2")]
LEVELS.append({"level": "O2", "use_promote": False})
DTYPES = {"f": "float32", "h": "float16", "b": "bfloat16", "d": "float64", "i": "int64"}
LETTERS = {name: letter for letter, name in DTYPES.items()} | {"bool": ""}
M, V, IMAGE = [2, 2], [2], [2, 2, 2, 2]

# In the inputs, `x` stands for AMP's own dtype.
OPS = {
    "matmul": (paddle.matmul, [M, M], "ff fx xx hb dd"),
    "conv2d": (F.conv2d, [IMAGE, IMAGE], "ff xf"),
    "exp": (paddle.exp, [M], "f x d"),
    "cumsum": (paddle.cumsum, [M], "f x"),
    "softmax": (F.softmax, [M], "f x"),
    "sum": (paddle.sum, [M], "x i"),
    "relu": (F.relu, [M], "f h b"),
    "erf": (paddle.erf, [M], "f x"),
    "prod": (paddle.prod, [M], "f x"),
    "interpolate": (lambda x: F.interpolate(x, [3, 3]), [IMAGE], "f x"),
    "add": (paddle.add, [M, M], "ff fx xf xx hb fd fi"),
    "add_": (lambda x, y: x.add_(y), [M, M], "ff xx fx"),
    "multiply": (paddle.multiply, [M, M], "fx xx"),
    "multiply by 0-d": (lambda x, y: x * y, [M, []], "xf fx if"),
    "divide": (paddle.divide, [M, M], "xf ii"),
    "maximum with 0-d": (paddle.maximum, [M, []], "xf"),
    "less_than": (paddle.less_than, [M, M], "xf"),
    "concat": (lambda *xs: paddle.concat(xs), [M, M], "xf xx"),
    "layer_norm": (lambda x, g, b: F.layer_norm(x, 2, g, b), [M, V, V], "fff xff xxx"),
    "batch_norm": (F.batch_norm, [IMAGE, V, V, V, V], "fffff xffff"),
    "group_norm": (lambda x, g, b: F.group_norm(x, 1, weight=g, bias=b), [IMAGE, V, V], "xff"),
    "matmul on the host": (lambda x, y: x.cpu() @ y.cpu(), [M, M], "ff"),
}
CUSTOM_LISTS = {
    "matmul": {"custom_black_list": ["matmul_v2"]},
    "exp": {"custom_white_list": ["exp"]},
    "prod": {"custom_white_list": ["reduce_prod"]},
    "add": {"custom_white_list": ["elementwise_add"]},
    "layer_norm": {"custom_white_list": ["layer_norm"]},
}


def decision(machine, call, inputs, options):
    events = []
    try:
        with paddle.amp.auto_cast(**options), machine.listening(events.append):
            call(*inputs)
    except (RuntimeError, TypeError, ValueError):
        return "-"
    last = [event for event in events if isinstance(event, OpEvent)][-1]
    return (
        "".join(LETTERS[x.dtype.name] for x in last.inputs if x is not None) + "*" * last.fell_back
    )


def decisions(device, call, shapes, letters, options):
    with fresh(device) as machine:
        inputs = [
            paddle.ones(shape).astype(DTYPES[letter])
            for shape, letter in zip(shapes, letters, strict=True)
        ]
        words = [decision(machine, call, inputs, level | options) for level in LEVELS]
    return " ".join(words) if len(set(words)) > 1 else words[0]


def rows():
    for op, (call, shapes, patterns) in OPS.items():
        variants = {op: {}} | ({f"{op}, listed": CUSTOM_LISTS[op]} if op in CUSTOM_LISTS else {})
        for name, lists in variants.items():
            for amp in "hb":
                options = {"dtype": DTYPES[amp], **lists}
                for letters in dict.fromkeys(patterns.replace("x", amp).split()):
                    yield (name, letters, amp), decisions, call, shapes, letters, options
