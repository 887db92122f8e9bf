"""Random tensors. A seed of 0 means the Machine's own stream."""

from simamp.arithmetic.random import Stream
from simamp.engine.mode import drawing
from simamp.framework.arguments import IntArray, Scalar, integers, number, with_out
from simamp.framework.c_ops.signatures import made
from simamp.framework.dtypes import DTypeLike, numpy_dtype
from simamp.framework.lacking import refuse
from simamp.framework.places import PlaceLike
from simamp.framework.runtime import current_machine
from simamp.framework.tensor import Op, Tensor, run
from simamp.ops import random as ops
from simamp.ops.nucleus import TopPSampling

__all__ = [
    "bernoulli", "binomial", "dirichlet", "dropout", "dropout_", "exponential_", "gaussian",
    "gaussian_inplace_", "multinomial", "poisson", "randint", "random_", "randperm",
    "standard_gamma", "top_p_sampling", "truncated_gaussian_random", "uniform", "uniform_inplace_",
    "uniform_random_batch_size_like",
]  # fmt: skip


def next_stream(seed: int | None = None) -> Stream:
    """The Machine's next stream, unless an op is given a seed of its own."""
    if seed is not None:
        return Stream(seed, -1)
    machine = current_machine()
    return machine.mode.draw(machine)


def _stream(seed: int | None = None) -> Stream:
    """A placeholder that `with_draw` fills, or else the op's own seed."""
    return Stream(0, 0) if seed is None else Stream(seed, -1)


def with_draw(op: Op, *inputs: Tensor) -> Op:
    """For an op that says how far it moves the generator. A recorded one draws when it runs."""
    machine = current_machine()
    return op if machine.mode.is_static else drawing(machine, op, tuple(x._array for x in inputs))


@with_out
def uniform(
    shape: IntArray, dtype: DTypeLike, min: Scalar, max: Scalar, seed: int, place: PlaceLike = None
) -> Tensor:
    bounds = number(min), number(max)
    op = ops.Uniform(integers(shape), numpy_dtype(dtype), _stream(seed or None), *bounds)
    return made(with_draw(op), place)


def uniform_like(x: Tensor, min: float, max: float) -> Tensor:
    """What `uniform` would draw for the shape that `x` has when it runs."""
    return run(with_draw(ops.Uniform((), x._array.dtype, _stream(), min, max), x), x)


def uniform_inplace_(
    x: Tensor,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Tensor:
    refuse("_C_ops.uniform_inplace_", diag_num=diag_num or None)
    return run.refill(x, uniform(x.shape, x.dtype, min, max, seed, x.place))


def uniform_random_batch_size_like(
    input: Tensor,
    shape: IntArray,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
    dtype: DTypeLike = "float32",
) -> Tensor:
    refuse("_C_ops.uniform_random_batch_size_like", diag_num=diag_num or None)
    sizes = list(integers(shape))
    sizes[output_dim_idx] = input.shape[input_dim_idx]
    return uniform(sizes, dtype, min, max, seed, input.place)


@with_out
def gaussian(
    shape: IntArray, mean: float, std: float, seed: int, dtype: DTypeLike, place: PlaceLike = None
) -> Tensor:
    op = ops.Gaussian(integers(shape), numpy_dtype(dtype), _stream(seed or None), mean, std)
    return made(with_draw(op), place)


def gaussian_inplace_(x: Tensor, mean: float = 0.0, std: float = 1.0, seed: int = 0) -> Tensor:
    return run.refill(x, gaussian(x.shape, mean, std, seed, x.dtype, x.place))


def truncated_gaussian_random(
    shape: IntArray,
    mean: float,
    std: float,
    seed: int,
    a: float,
    b: float,
    dtype: DTypeLike = "float32",
    place: PlaceLike = None,
) -> Tensor:
    stream = _stream(seed or None)
    op = ops.TruncatedGaussian(integers(shape), numpy_dtype(dtype), stream, mean, std, a, b)
    return made(with_draw(op), place)


def randint(
    low: int, high: int, shape: IntArray, dtype: DTypeLike = "int64", place: PlaceLike = None
) -> Tensor:
    op = ops.RandInt(integers(shape), numpy_dtype(dtype), _stream(), low, high)
    return made(with_draw(op), place)


@with_out
def randperm(n: int, dtype: DTypeLike, place: PlaceLike = None) -> Tensor:
    op = ops.RandPerm((int(n),), numpy_dtype(dtype), _stream())
    return made(with_draw(op), place)


def bernoulli(x: Tensor) -> Tensor:
    return run(with_draw(ops.Bernoulli(_stream()), x), x)


@with_out
def multinomial(x: Tensor, num_samples: int | Tensor = 1, replacement: bool = False) -> Tensor:
    return run(with_draw(ops.Multinomial(_stream(), int(num_samples), replacement), x), x)


def poisson(x: Tensor) -> Tensor:
    return run(with_draw(ops.Poisson(_stream()), x), x)


def binomial(count: Tensor, prob: Tensor) -> Tensor:
    return run(with_draw(ops.Binomial(_stream()), count, prob), count, prob)


def standard_gamma(x: Tensor) -> Tensor:
    return run(with_draw(ops.StandardGamma(_stream()), x), x)


def dirichlet(alpha: Tensor) -> Tensor:
    return run(with_draw(ops.Dirichlet(_stream()), alpha), alpha)


def exponential_(x: Tensor, lam: float) -> Tensor:
    return run.in_place(with_draw(ops.Exponential(_stream(), lam), x), x)


def random_(x: Tensor, from_: int, to: int) -> Tensor:
    return run.in_place(with_draw(ops.RandomIntegers(_stream(), from_, to), x), x)


def dropout_stream(
    seed_tensor: Tensor | None, is_test: bool, seed: int, fix_seed: bool
) -> Stream | None:
    own_seed = int(seed_tensor) if seed_tensor is not None else seed if fix_seed else None
    return None if is_test else _stream(own_seed)


def _dropout(
    seed_tensor: Tensor | None, p: Scalar, is_test: bool, mode: str, seed: int, fix_seed: bool
) -> Op:
    stream = dropout_stream(seed_tensor, is_test, seed, fix_seed)
    return ops.Dropout(stream, float(p), mode == "upscale_in_train")


def dropout(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: Scalar = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> Tensor:
    return run(with_draw(_dropout(seed_tensor, p, is_test, mode, seed, fix_seed), x), x)


def dropout_(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: Scalar = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> Tensor:
    return run.in_place(with_draw(_dropout(seed_tensor, p, is_test, mode, seed, fix_seed), x), x)


def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None,
    topp_seed: Tensor | None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncate",
) -> tuple[Tensor, ...]:
    op = TopPSampling(next_stream(None if seed == -1 else seed), k, mode == "truncated")
    return tuple(run.outputs(op, x, ps, threshold, topp_seed))
