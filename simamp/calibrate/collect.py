"""The probe's main program: it asks the build about itself, runs the experiments, and saves.

Like the experiments, this text is pasted into the probe.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from simamp.calibrate.bench import HALVES, Bench, cancelling, noise
from simamp.calibrate.experiments import EXPERIMENTS

# Asking, running and saving

FORMAT, VERSION = "simamp-probe", 1
#: Each experiment runs twice. The first result is fitted, and the second checks the fit.
SEEDS = (1000, 2000)
KEPT_VALUES = 256
CORNER = 8
C_TYPES = {"float": "float32", "double": "float64", "float16": "float16", "bfloat16": "bfloat16"}


def outcome(paddle: Any, seed: int, function: Callable[..., Any], *arguments: Any) -> Any:
    """The bits of an experiment's leading results, with a digest of all; or how it failed."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            on = Bench(paddle, seed)
            values = np.concatenate([on.values([]), *map(on.values, function(on, *arguments))])
    except Exception as error:
        return {"error": " ".join(f"{type(error).__name__}: {error}".split())[:200]}
    return encoded(values)


def encoded(values: Any) -> Any:
    bits = np.where(np.isnan(values), np.float32("nan"), values).astype(">f4").tobytes()
    return {"bits": bits[: 4 * KEPT_VALUES].hex(), "digest": hashlib.sha256(bits).hexdigest()[:16]}


def shape_operands(seed: int, dtype: str, k: int) -> Any:
    """A, B and a bias. A product of any size repeats their rows and columns."""
    return (*cancelling(seed, CORNER, CORNER, k, dtype), noise(seed + 3, (CORNER,), dtype, -12, -9))


def shaped_product(on: Bench, dtype: str, layout: str, batch: int, m: int, k: int, n: int) -> Any:
    """The top left corner of a product. In a layout, T marks an operand stored transposed."""
    a, b, bias = shape_operands(on.seed, dtype, k)
    columns, flips = np.arange(n) % CORNER, (layout[0] == "T", layout[1] == "T")
    a, b = a[np.arange(m) % CORNER], b[:, columns]
    stored = a.T if flips[0] else a, b.T if flips[1] else b
    x, y = (on.tensor(np.stack([z] * batch) if batch > 1 else z, dtype) for z in stored)
    if layout == "linear":
        product = on.functional.linear(x, y, on.tensor(bias[columns], dtype))
    else:
        product = on.paddle.matmul(x, y, *flips)
    return [on.values(product).reshape(batch, m, n)[0, :CORNER, :CORNER]]


def place_of(paddle: Any) -> Any:
    kind = paddle.get_device().partition(":")[0]
    if kind == "gpu":
        card, cuda = paddle.base.core.get_device_properties(0), paddle.version.cuda()
        return {
            "type": kind,
            "rocm": paddle.is_compiled_with_rocm(),
            "reported_name": card.name,
            "capability": [card.major, card.minor],
            "cuda_version": "" if cuda in ("False", None) else cuda,
        }
    if kind == "xpu":
        return {"type": kind, "generation": int(paddle.base.core.get_xpu_device_version(0)) + 1}
    return {"type": kind} if kind == "cpu" else {"type": "custom", "custom_type": kind}


def processors_of(paddle: Any) -> Any:
    if paddle.get_device().startswith("gpu"):
        return paddle.base.core.get_device_properties(0).multi_processor_count
    return None


def amp_of(paddle: Any) -> Any:
    def is_enabled(dtype: str) -> bool:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with paddle.amp.auto_cast(dtype=dtype):
                core = paddle.base.core
                return bool(core._get_amp_attrs()._amp_level != core.AmpLevel.O0)

    return {
        "dtypes": [dtype for dtype in HALVES if is_enabled(dtype)],
        "reported_dtypes": [d for d in HALVES if getattr(paddle.amp, f"is_{d}_supported")()],
    }


def registry_of(paddle: Any) -> Any:
    """The float dtypes for which the build has each kernel on this kind of place."""
    here = f"place[Place({paddle.get_device().partition(':')[0]}"
    registry = {}
    for op, keys in paddle.base.core._get_all_register_op_kernels("phi").items():
        own = " ".join(key for key in keys if here in key and "ONEDNN" not in key)
        types = set(re.findall(r"data_type\[(?:[\w:]*::)?(\w+)\]", own)) & set(C_TYPES)
        if types:
            registry[op] = sorted(C_TYPES[name] for name in types)
    return registry


def card_kernels_of(paddle: Any) -> Any:
    """An XPU runs only those of the build's kernels that are listed for its generation."""
    if not paddle.get_device().startswith("xpu"):
        return None
    core = paddle.base.core
    spellings = {"fp32": "float32", "fp64": "float64", "fp16": "float16", "bf16": "bfloat16"}
    listed = {}
    for op, dtypes in core.get_xpu_device_op_list(core.get_xpu_device_version(0)).items():
        names = (str(dtype).rpartition(".")[2].lower() for dtype in dtypes)
        listed[op] = sorted({spellings.get(name, name) for name in names} & set(C_TYPES.values()))
    return listed


def checksum(result: Any) -> str:
    content = {key: value for key, value in result.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def collect(paddle: Any, shapes: Any, guard: Any = contextlib.nullcontext) -> Any:
    """`guard(name)` surrounds each step, and gives None if the step must be left out."""
    result: Any = {"format": FORMAT, "version": VERSION, "paddle": paddle.__version__}
    result.update(unanswered={}, experiments={}, shapes=[])
    for ask in (place_of, processors_of, amp_of, registry_of, card_kernels_of):
        name = ask.__name__[: -len("_of")]
        try:
            with guard(name) as allowed:
                result[name] = ask(paddle) if allowed else None
        except Exception as error:
            result["unanswered"][name] = f"{type(error).__name__}: {error}"[:200]

    def twice(name: str, function: Any, arguments: Any) -> Any:
        with guard(name) as allowed:
            if not allowed:
                return [{"error": "it ended the process"} for _ in SEEDS]
            return [outcome(paddle, seed, function, *arguments) for seed in SEEDS]

    for name, (function, arguments) in EXPERIMENTS.items():
        result["experiments"][name] = twice(name, function, arguments)
    for shape in shapes:
        result["shapes"].append([list(shape), twice(str(shape), shaped_product, shape)])
    result["checksum"] = checksum(result)
    return result


@contextlib.contextmanager
def noted_in(journal: Path, name: str) -> Any:
    """A step's name is in the journal while it runs, and so stays there if it kills the process."""
    fatal = journal.read_text().splitlines() if journal.exists() else []
    journal.write_text("\n".join([*fatal, name]))
    try:
        yield None if name in fatal else name
    finally:
        journal.write_text("\n".join(fatal))


def main(paddle: Any, shapes: Any, path: str = "probe-result.json") -> None:
    journal, draft = Path(f"{path}.journal"), Path(f"{path}.draft")
    print(f"Probing {paddle.get_device()}. If this crashes, run it again: it will skip that step.")
    result = collect(paddle, shapes, functools.partial(noted_in, journal))
    draft.write_text(json.dumps(result, separators=(",", ":")) + "\n")
    os.replace(draft, path)
    journal.unlink()
    print(f"Saved {path}. Next: simamp calibrate {path} -o card.toml")
