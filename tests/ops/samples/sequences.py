"""Recurrent networks, losses of classes and of alignments, views and samplers."""

from tests.ops.samples.table import CHANCES, POSITIVE, RANDOM, T3, F, M, V, ints, misuse, row

WRONG_IN_THE_WHEEL = {"oracle": "the CPU wheel's gradient disagrees with finite differences"}


def int32(p, values):
    return ints(p, values).cast("int32")


def recurrent(mode, gates, *, layers=1, directions=1, lengths=None, dropout=0.0, **without):
    """Three steps of a batch of two, with two features for each direction and a state of two."""
    states, sweeps = 2 if mode == "LSTM" else 1, layers * directions

    def call(p, x, *others):
        given = lengths and p.to_tensor(lengths, "int32")
        settings = dropout, directions == 2, 2 * directions, 2, layers, mode, 0, False
        first, weights = list(others[:states]), list(others[states:])
        y, _, last = p._C_ops.rnn(x, first, weights, given, p.zeros([0], "uint8"), *settings)
        return (y, *last) if mode != "RNN_TANH" else y

    matrices = [(2 * gates, 2 * directions), (2 * gates, 2)] * sweeps
    shapes = (3, 2, 2 * directions), *[(sweeps, 2, 2)] * states, *matrices
    name = f"{mode} with dropout" if dropout else f"{mode} with lengths" if lengths else mode
    row(name, call, *shapes, *[(2 * gates,)] * 2 * sweeps, between=(-1, 1), **without)


recurrent("RNN_TANH", 1, layers=2, statistics="Paddle fills the unused state's gradient")
recurrent("RNN_RELU", 1)
recurrent("GRU", 3, directions=2)
recurrent("LSTM", 4, layers=2, directions=2)
recurrent("GRU", 3, directions=2, lengths=[2, 3], **WRONG_IN_THE_WHEEL)
recurrent("LSTM", 4, directions=2, lengths=[3, 1], **WRONG_IN_THE_WHEEL)
recurrent("RNN_TANH", 1, layers=2, dropout=0.5, **RANDOM)
misuse("LSTM of too few features", lambda p, x: p.nn.LSTM(5, 2)(x)[0], T3)


def ctc(p, x, labels, **options):
    lengths = ints(p, [5, 4, 2, 3]), ints(p, [3, 1, 2, 0])
    return F(p).ctc_loss(x, labels, *lengths, reduction="none", **options)


#: The third cannot be aligned in its two steps.
WORDS = [[1, 1, 2], [2, 0, 0], [2, 2, 0], [0, 0, 0]]
row("ctc", lambda p, x: ctc(p, x, int32(p, WORDS)), (5, 4, 3))
row(
    "ctc by times",
    lambda p, x: ctc(p, x, int32(p, WORDS), blank=3, norm_by_times=True),
    (5, 4, 4),
    gradient="only the gradient is divided",
)
misuse("ctc of int64 labels", lambda p, x: ctc(p, x, ints(p, WORDS)), (5, 4, 3))


def transducer(p, x, hurry):
    lengths = int32(p, [3, 2]), int32(p, [2, 1])
    return F(p).rnnt_loss(x, int32(p, [[1, 2], [2, 0]]), *lengths, 0, hurry, "none")


row("rnnt", lambda p, x: transducer(p, x, 0.0), (2, 3, 3, 3))
row("fast emit", lambda p, x: transducer(p, x, 0.2), (2, 3, 3, 3), gradient="it is biased")
row(
    "edit_distance",
    lambda p: p._C_ops.edit_distance(
        ints(p, [[1, 2, 3], [4, 5, 0]]),
        ints(p, [[1, 3, 4, 1], [5, 4, 5, 0]]),
        ints(p, [3, 2]),
        ints(p, [4, 3]),
        True,
    ),
)

row(
    "nll_loss",
    lambda p, x: [
        F(p).nll_loss(x, ints(p, [3, 1, 0]), weight, 1, reduction)
        for weight in (None, p.to_tensor([1, 2, 3, 4], x.dtype))
        for reduction in ("none", "sum", "mean")
    ],
    M,
)
row("nll_loss of maps", lambda p, x: F(p).nll_loss(x, x.argmin(1)), (2, 3, 1, 2))
misuse("nll_loss of an unknown class", lambda p, x: F(p).nll_loss(x, ints(p, [0, 1, 4])), M)
row(
    "kl_div",
    lambda p, x, y: [F(p).kl_div(x, y.detach(), "sum", logs) for logs in (False, True)],
    M,
    M,
)
row(
    "log_loss",
    lambda p, x, y: F(p).log_loss(x, y.detach()),
    (3, 1),
    (3, 1),
    between=CHANCES,
    gradient="Paddle has it only in float32",
)
row(
    "sigmoid loss with labels ignored",
    lambda p, x: p._C_ops.sigmoid_cross_entropy_with_logits(
        x, (x > 0).cast(x.dtype) * 7, None, True, 7
    ),
    V,
)
row(
    "margin_cross_entropy",
    lambda p, x: F(p).margin_cross_entropy(x, ints(p, [3, 1, 0]), 1.2, 0.3, 0.1, 4.0, False),
    M,
    between=(-0.9, 0.9),
    oracle="the CPU wheel's kernel only raises",
)


def hierarchical(p, x, weight, bias, path=None, code=None):
    return p._C_ops.hsigmoid_loss(x, x.argmin(1) * 2, weight, bias, path, code, 5, False, False)[0]


row(
    "hsigmoid_loss",
    lambda p, x, w, b: (
        hierarchical(p, x, w, b),
        hierarchical(p, x, w, None, ints(p, [[0, 3], [2, -1]]), ints(p, [[1, 0], [1, 0]])),
    ),
    (2, 3),
    (4, 3),
    (4, 1),
)

EAGER_VIEW = {"static": "Paddle has it only in eager mode", "layout": "it addresses memory"}
row(
    "strided views",
    lambda p, x: (
        p.as_strided(x, [2, 3], [1, 2], x.element_size()),
        p.unfold(x, 1, 2, 2),
        p.view(x, [2, -1]),
    ),
    M,
    **EAGER_VIEW,
)
row("overlapping windows", lambda p, x: p.unfold(x, 1, 3, 1), M, **EAGER_VIEW, **WRONG_IN_THE_WHEEL)
row("view_dtype", lambda p: p.view(p.ones([2, 2]), "uint8"), **EAGER_VIEW)
row("crop", lambda p, x: p._C_ops.crop(x, [2, 3], [1, 1]), M)
row("logspace", lambda p: p.logspace(-1, 2, 4, 3.0), static="its bounds are tensors, read at once")
row(
    "spectral_norm",
    lambda p, w, u, v: p._C_ops.spectral_norm(w, u.detach(), v.detach(), 1, 2, 1e-12),
    T3,
    (3,),
    (8,),
    gradient="Paddle's formula is not the derivative",
)
row(
    "embedding by frequency",
    lambda p, w: p._C_ops.embedding_with_scaled_gradient(ints(p, [[0, 2], [2, 1]]), w, 1),
    M,
    gradient="only the gradient is divided",
)
misuse("view a transpose flat", lambda p, x: p.view(x.T, [12]), M)
misuse("crop past the edge", lambda p, x: p.crop(x, [2, 2], [2, 0]), M)

row(
    "samplers",
    lambda p, x: (
        p.multinomial(x, 2),
        p.multinomial(x, 5, replacement=True),
        p.poisson(x),
        p._C_ops.binomial(x * 9, x / 3),
        p.standard_gamma(x),
        p._C_ops.dirichlet(x),
        p._C_ops.exponential_(x * 1, 2.0),
        p._C_ops.random_(x * 1, 3, 9),
    ),
    M,
    between=POSITIVE,
    **RANDOM,
)
misuse("draw more than there are", lambda p, x: p.multinomial(x.abs(), 5), V)
