"""Whole programs: eager AMP, both kinds of static AMP, and the order of the tape."""

from functools import partial

import numpy as np

from simamp import paddle
from tests.pinned.digests import digest, noise
from tests.pinned.scalers import programs

KEYS, COLUMNS = ["program"], ["a100@1", "mi250@1", "xpu2@1", "xpu3@1"]
nn, F, static = paddle.nn, paddle.nn.functional, paddle.static
SCALERS = paddle.amp.GradScaler, paddle.amp.AmpScaler
LABELS = np.int64([0, 2, 1])


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(2, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.Flatten())
        self.hidden, self.norm, self.head = nn.Linear(36, 8), nn.LayerNorm(8), nn.Linear(8, 3)

    def forward(self, images, labels):
        x = self.hidden(self.stem(images))
        x = x + F.dropout(F.gelu(self.norm(x)), 0.2) * F.softmax(x)
        return F.cross_entropy(self.head(x), labels)


def images(step):
    return noise([3 - step, 2, 5, 5], step)


def adamw(parameters=None):
    rate = paddle.optimizer.lr.StepDecay(0.01, 1)
    return paddle.optimizer.AdamW(rate, parameters=parameters, grad_clip=nn.ClipGradByGlobalNorm(1))


def eager(level="O2", dtype="float16", wrap=lambda model: model, **decoration):
    model = Net()
    optimizer, scaler = adamw(model.parameters()), paddle.amp.GradScaler(init_loss_scaling=100)
    model, optimizer = paddle.amp.decorate(model, optimizer, level, dtype, **decoration)
    model = wrap(model)
    for step in range(2):
        with paddle.amp.auto_cast(level=level, dtype=dtype):
            loss = model(images(step), paddle.to_tensor(LABELS[step:]))
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad(set_to_zero=False)


def placeholders():
    return static.data("images", [None, 2, 5, 5]), static.data("labels", [None], "int64")


def execute(main, startup, loss, feeds, prepare=lambda executor: None):
    executor = static.Executor()
    executor.run(startup)
    prepare(executor)
    return [executor.run(main, feed=feed, fetch_list=[loss])[0].tobytes() for feed in feeds]


def batches():
    return [{"images": images(step).numpy(), "labels": LABELS[step:]} for step in range(2)]


def by_rewriting(lists=None, **options):
    feeds = batches()
    with programs(paddle.pir_utils.OldIrGuard) as (main, startup):
        loss = Net()(*placeholders())
        lists = lists and static.amp.CustomOpLists(**lists)
        optimizer = static.amp.decorate(adamw(), lists, init_loss_scaling=100, **options)
        optimizer.minimize(loss)
        return execute(main, startup, loss, feeds, lambda run: optimizer.amp_init(run.place))


def with_a_guard():
    feeds = batches()
    with programs(paddle.pir_utils.OldIrGuard) as (main, startup):
        x, labels = placeholders()
        x = static.nn.batch_norm(static.nn.conv2d(x, 4, 3), act="relu")
        with static.amp.fp16_guard():
            x = static.nn.fc(x, 8, activation="tanh")
        loss = F.cross_entropy(static.nn.fc(x, 3), labels)
        optimizer = paddle.optimizer.Momentum(0.01, multi_precision=True)
        optimizer = static.amp.decorate(optimizer, init_loss_scaling=100, use_pure_fp16=True)
        optimizer.minimize(loss)
        return execute(main, startup, loss, feeds, lambda run: optimizer.amp_init(run.place))


def by_auto_cast(level, dtype="float16", **decoration):
    feeds = batches()
    with programs(paddle.pir_utils.IrGuard) as (main, startup):
        model = Net()
        optimizer = adamw(model.parameters())
        model, optimizer = paddle.amp.decorate(model, optimizer, level, dtype, **decoration)
        scaler = paddle.amp.GradScaler(init_loss_scaling=100)
        with paddle.amp.auto_cast(level=level, dtype=dtype):
            loss = model(*placeholders())
        scaler.minimize(optimizer, scaler.scale(loss))
        return execute(main, startup, loss, feeds)


def without_amp():
    feeds = batches()
    with programs(paddle.pir_utils.IrGuard) as (main, startup):
        loss = Net()(*placeholders())
        paddle.optimizer.Adam(weight_decay=0.01).minimize(loss)
        return execute(main, startup, loss, feeds)


class Triple(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x * 3

    @staticmethod
    def backward(ctx, dy):
        return dy * 3


def tape():
    """Branches of unequal depth meet, so the order of the walk decides the order of the sums."""
    x = noise([200], dtype="float16")
    x.stop_gradient = False
    shared = x * 0.7
    shared.register_hook(lambda gradient: gradient * 1.1)
    first, second = paddle.split(shared, 2)
    deep = paddle.tanh(paddle.sin(shared) * shared)
    y = deep + Triple.apply(shared) + paddle.concat([second, first * second]) * x + shared.exp()
    paddle.grad(y, shared, retain_graph=True)
    for draw in (1, 2):
        paddle.autograd.backward([y, deep], [noise([200], draw, "float16")] * 2, retain_graph=True)
    return x.grad.numpy().tobytes()


def accumulated():
    """In the second pass, each leaf's addition comes before the ops that were already waiting."""
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
    for draw in range(2):
        model(noise([3, 4], draw)).sum().backward()


def cast_to_halves():
    for dtype in ("float16", "bfloat16"):
        noise([60]).astype(dtype)


def shuffled():
    loader = paddle.io.DataLoader(
        paddle.io.TensorDataset([noise([9, 2])]), batch_size=4, shuffle=True
    )
    paddle.seed(3)
    return [batch.numpy().tobytes() for _ in range(2) for (batch,) in loader]


def default_scalers():
    return [kind().state_dict() | {"scale": kind().get_init_loss_scaling()} for kind in SCALERS]


PROGRAMS = {
    "default scalers": default_scalers,
    "eager O1": partial(eager, "O1"),
    "eager O2": eager,
    "eager O2, master gradients": partial(eager, master_grad=True),
    "eager O2, excluded layers": partial(eager, excluded_layers=[nn.Conv2D]),
    "eager O2, bfloat16": partial(eager, dtype="bfloat16"),
    "to_static O1": partial(eager, "O1", wrap=lambda model: paddle.jit.to_static(model)),
    "static": without_amp,
    "rewritten OD": partial(by_rewriting, level="OD"),
    "rewritten O1": partial(by_rewriting, level="O1"),
    "rewritten O1, custom lists": partial(
        by_rewriting, {"custom_white_list": ["softmax"], "custom_black_list": ["conv2d"]}
    ),
    "rewritten O1, bfloat16": partial(by_rewriting, dtype="bfloat16"),
    "rewritten O2": partial(by_rewriting, level="O2"),
    "rewritten O2, promoting": partial(by_rewriting, level="O2", use_promote=True),
    "rewritten O2, promoting after a black op": partial(
        by_rewriting, {"custom_black_list": ["softmax"]}, level="O2", use_promote=True
    ),
    "rewritten O2, master gradients": partial(by_rewriting, level="O2", master_grad=True),
    "rewritten within a guard": with_a_guard,
    "auto_cast O1": partial(by_auto_cast, "O1"),
    "auto_cast O2": partial(by_auto_cast, "O2"),
    "auto_cast O2, master gradients": partial(by_auto_cast, "O2", master_grad=True),
    "auto_cast O2, bfloat16": partial(by_auto_cast, "O2", "bfloat16"),
    "tape": tape,
    "accumulated gradients": accumulated,
    "casts to halves": cast_to_halves,
    "shuffled": shuffled,
}


def rows():
    for name, program in PROGRAMS.items():
        yield (name,), digest, program
