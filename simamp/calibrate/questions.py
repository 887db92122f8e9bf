"""Which experiments decide which fields, and the values to try, the likeliest first."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np

from simamp.calibrate.bench import FLOATS, HALVES
from simamp.calibrate.candidates import FITTED, Changes, value_of
from simamp.calibrate.experiments import (
    EXPERIMENTS,
    KERNEL_CALLS,
    KINDS,
    OPTIMIZERS,
    SPLIT_DEPTH,
    WIDTH_CALLS,
)
from simamp.calibrate.reports import built_in_devices
from simamp.calibrate.result import Result
from simamp.device import Device
from simamp.device.schema import ComputeType, KernelFamily, UnitInput, Width

Choices = Callable[[Device, Result], Iterable[Changes]]

_UNIT, _PRODUCTS = "hardware.matrix_unit", "hardware.products"
_BOTH = (False, True)
_USUAL_STEPS, _USUAL_BITS = (4, 8, 16, 2, 32, 1), (24, 25, 23, 26, 22)
_STEPS = (*_USUAL_STEPS, *(step for step in range(1, 33) if step not in _USUAL_STEPS))
_BITS = sorted(range(10, 31), key=lambda bits: abs(bits - 24))


class Question(NamedTuple):
    #: The parts of the descriptor that its experiments bear out, or fail to.
    parts: tuple[str, ...]
    experiments: tuple[str, ...]
    choices: Choices
    #: Its fields also decide the experiments of the other questions about products.
    is_about_products: bool = False


def _combinations(values: Mapping[str, Iterable[Any]]) -> Iterator[Changes]:
    for chosen in itertools.product(*values.values()):
        yield dict(zip(values, chosen, strict=True))


def _field(key: str, values: Iterable[Any], *functions: str) -> Question:
    """One field, which all the experiments of these names decide."""
    experiments = (n for n in EXPERIMENTS if n in functions or n.split()[0] in functions)
    choices = list(_combinations({key: values}))
    return Question((key.rpartition(".")[0],), tuple(experiments), lambda *_: choices)


def _widths(op: str, device: Device, _: Result) -> Iterator[Changes]:
    others = {k: v for k, v in device.paddle.kernels.computes_in.items() if k != op}
    tables = others, *({**others, op: dtype} for dtype in HALVES)
    return _combinations({"paddle.kernels.computes_in": tables})


def _master_weights(name: str, device: Device, _: Result) -> Iterator[Changes]:
    now = set(device.paddle.variants.master_weights)
    yield {"paddle.variants.master_weights": tuple(n for n in OPTIMIZERS if n in now ^ {name})}


def _softmax_limits(_: Device, result: Result) -> Iterator[Changes]:
    """The experiment gives the limit as a float32. The shortest decimal that fits it is best."""
    found = [x for x in _seen(result, "softmax_limit")[:1] if 0 < x < math.inf]
    decimals = (float(f"{x:.{digits}g}") for x in found for digits in range(1, 10))
    return _combinations({"paddle.variants.softmax_limit": (math.inf, *decimals)})


def _seen(result: Result, experiment: str) -> Any:
    outcomes = result.experiments.get(experiment)
    return outcomes[FITTED].values if outcomes else np.zeros(0)


def _compute_types(kind: str, dtype: str, _: Device, result: Result) -> Iterator[Changes]:
    """One failure may be an accident, so `none` takes two."""
    ran = len(_seen(result, f"chain {kind} {dtype}")) > 0
    types = (name for name in (dtype, *get_args(ComputeType)) if name != "none" or not ran)
    return _combinations({f"paddle.{kind}.{dtype}": dict.fromkeys(types)})


def _splits(result: Result) -> list[int]:
    """The numbers of runs whose cuts are just where the tiny term is lost, and then 1.

    Within the first run it is the unit that decides, so those rows are not read.
    """
    seen = [_seen(result, f"splits {dtype}") for dtype in FLOATS]
    found = []
    for runs in range(2, 65):
        ends = np.cumsum([len(run) for run in np.array_split(range(SPLIT_DEPTH), runs)])
        rows = np.arange(ends[0] - 1, SPLIT_DEPTH - 1)
        cuts = np.isin(rows + 1, ends)
        if any(len(lost) == SPLIT_DEPTH and (lost[rows] == cuts).all() for lost in seen):
            found.append(runs)
    return [*found[:2], 1]


def _units(
    others: dict[str, int], inputs: str, steps: Iterable[int], widths: Iterable[int]
) -> Iterator[Changes]:
    """Every model of unit, with each of these steps for these inputs."""
    for step in steps:
        table = {**others, inputs: step}
        yield {f"{_UNIT}.model": "cdna1", f"{_UNIT}.step": table}
        if all(n.bit_count() == 1 for n in table.values()):
            yield {f"{_UNIT}.model": "cdna2", f"{_UNIT}.step": table}
        for bits, model in itertools.product(widths, ("nvidia", "cdna3")):
            yield {f"{_UNIT}.model": model, f"{_UNIT}.fraction_bits": bits, f"{_UNIT}.step": table}


def _chains(kind: str, dtype: str, device: Device, result: Result) -> Iterator[Changes]:
    """All that may decide a short product, from the smallest change to a search of every unit."""
    key = f"paddle.{kind}.{'float32' if dtype == 'tf32' else dtype}"
    inputs = "tf32" if dtype == "tf32" else value_of(device, key)
    unit = device.hardware.matrix_unit
    steps: dict[str, int] = {name: step for name, step in unit.step.items() if name != inputs}
    widths = dict.fromkeys((unit.partial_sums, *get_args(Width)))
    splits: list[Changes] = [
        {f"{_UNIT}.split_k": runs, f"{_UNIT}.partial_sums": width}
        for runs in _splits(result)
        for width in (widths if runs > 1 else [unit.partial_sums])
    ]
    libraries: list[Changes] = [{}, {f"{_PRODUCTS}.plans": ""}]
    if kind == "conv":
        libraries = list(_combinations({"hardware.convolutions.order": ("plain", "cudnn")}))
    small: list[Changes] = [{}, *_combinations({f"{_PRODUCTS}.scalar_units": ("exact", "fused")})]
    takes_unit = inputs in get_args(UnitInput)
    if takes_unit:
        small += [{**change, f"{_UNIT}.step": steps} for change in small]
        small += [{f"{_UNIT}.model": "exact"}]
        fitting = (step for step in _STEPS if unit.model != "cdna2" or step.bit_count() == 1)
        small += _combinations({f"{_UNIT}.step": [{**steps, inputs: step} for step in fitting]})
    if dtype in HALVES:  # A wider type converts such inputs without a trace.
        small += _combinations({key: (dtype, "float32", "tf32")})
    likely: list[Changes] = [{**change, **library} for change in small for library in libraries]
    if takes_unit:
        likely += _units(steps, inputs, _USUAL_STEPS, _USUAL_BITS)
    for split in sorted(splits, key=lambda split: split[f"{_UNIT}.split_k"] != unit.split_k):
        yield from ({**change, **split} for change in likely)
    # Many short runs are slow to try, and more often the steps of a unit that look like runs.
    few = [split for split in splits if split[f"{_UNIT}.split_k"] in (*range(17), unit.split_k)]
    for change in _units(steps, inputs, _STEPS, _BITS) if takes_unit else ():
        yield from ({**change, **split} for split in few)


def _plan_tables(_: Device, __: Result) -> Iterator[Changes]:
    tables = {device.hardware.products.plans for device in built_in_devices()}
    return _combinations({f"{_PRODUCTS}.plans": sorted(tables)})


def _about_products() -> Iterator[Question]:
    for kind, dtype in itertools.product(KINDS, FLOATS):
        types = partial(_compute_types, kind, dtype)
        large = ("large_conv",) if (kind, dtype) == ("conv", "float32") else ()
        yield Question((f"paddle.{kind}",), (f"inputs {kind} {dtype}", *large), types)
    for kind, dtype in itertools.product(KINDS, (*HALVES, "float32")):
        more = (f"first_run {dtype}", f"splits {dtype}") if kind == "matmul" else ()
        library = _PRODUCTS if kind == "matmul" else "hardware.convolutions"
        choices = partial(_chains, kind, dtype)
        yield Question((_UNIT, library), (f"chain {kind} {dtype}", *more), choices, True)
    yield Question((_UNIT,), ("tf32_chain",), partial(_chains, "matmul", "tf32"), True)
    yield _field(f"{_UNIT}.flush_subnormals", _BOTH, "subnormal_inputs")
    long_products = tuple(f"long_product {dtype}" for dtype in FLOATS)
    yield Question((_PRODUCTS,), long_products, _plan_tables)
    yield _field("hardware.convolutions.order", ("plain", "cudnn"), "taps")
    yield _field("paddle.variants.batched_float16_accumulator", ("float32", "float16"), "batched")


def questions() -> Iterator[Question]:
    """In an order in which each needs little more than the answers before it."""
    yield _field("hardware.functions.flush_subnormals", _BOTH, "subnormals")
    for dtype in HALVES:
        yield _field(f"hardware.functions.{dtype}_casts", ("nearest", "truncate"), f"casts {dtype}")
    yield _field("hardware.functions.library", ("exact", "cuda"), "function")
    yield _field("hardware.sums.add_n", get_args(Width), "add_n")
    sums = {"hardware.sums.accumulator": FLOATS, "hardware.sums.order": ("halves", "cuda")}
    yield Question(("hardware.sums",), ("accumulator", "sums"), lambda *_: _combinations(sums))
    # Where the order is not ours, this alone still shows the accumulator.
    yield _field("hardware.sums.accumulator", FLOATS, "accumulator")
    for op in WIDTH_CALLS:
        yield Question(("paddle.kernels",), (f"width {op}",), partial(_widths, op))
    yield _field("hardware.processors.threads", (2048, 1536, 1024, 2560, 4096), "long_sums")
    # Each shows in the other's results, so they may be found only together.
    both = {
        "paddle.kernels.family": get_args(KernelFamily),
        "hardware.functions.library": ("exact", "cuda"),
    }
    kernels = tuple(f"kernel {name}" for name in KERNEL_CALLS)
    yield Question(("paddle.kernels",), kernels, lambda *_: _combinations(both))
    yield _field("paddle.random.stream", ("h100", "simamp"), "random")
    yield from _about_products()

    variants = {
        "scalars": get_args(Width),
        "overflow_test": ("before-unscale", "after-unscale"),
        "after_overflow": ("continue", "stop", "zero"),
        "running_variance": ("biased", "unbiased"),
    }
    for name, values in variants.items():
        yield _field(f"paddle.variants.{name}", values, name)
    yield Question(("paddle.variants",), ("softmax_limit",), _softmax_limits)
    for name in OPTIMIZERS:
        choices = partial(_master_weights, name)
        yield Question(("paddle.variants",), (f"master_weights {name}",), choices)

    yield _field("paddle.backend.scalar_division", ("div_scale", "scale"), "scalar_division")
    for name in (
        "fused_linear", "mixed_add", "lists_unsupported_ops", "transducer_takes_logits",
        "skips_batch_norm_of_one", "ties_share_gradient", "sign_keeps_nan",
        "leaky_relu_passes_zero", "long_bfloat16_softmax",
    ):  # fmt: skip
        yield _field(f"paddle.backend.{name}", _BOTH, name)
