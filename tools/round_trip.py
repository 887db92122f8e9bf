"""Probe simulated devices, calibrate, and see each come back: `python -m tools.round_trip [COUNT]`.

It takes every built-in device, and COUNT randomly altered ones (20 by default). One comes back if
calibration explains every result, and a training run that it never saw has the same bits on both.
Fields that differ all the same have no effect on that device, and are listed.
"""

import json
import random
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from simamp import paddle
from simamp.calibrate.bench import Bench
from simamp.calibrate.card import calibrate, toml_of
from simamp.calibrate.collect import collect
from simamp.calibrate.experiments import OPTIMIZERS
from simamp.calibrate.reports import built_in_devices
from simamp.calibrate.result import Shape, read_result
from simamp.calibrate.shapes import shapes_of
from simamp.device import Device, find_device
from simamp.device.overrides import facts, with_overrides
from simamp.engine.machine import Machine, running

_CHOICES: dict[str, list[Any]] = {
    "hardware.matrix_unit.flush_subnormals": [False, True],
    "hardware.matrix_unit.split_k": [2, 3, 4, 8],
    "hardware.matrix_unit.partial_sums": ["float32", "tensor-dtype"],
    "hardware.products.scalar_units": ["exact", "fused"],
    "hardware.convolutions.order": ["plain", "cudnn"],
    "hardware.processors.count": [20, 80, 144],
    "hardware.sums.accumulator": ["float16", "bfloat16"],
    "hardware.sums.add_n": ["tensor-dtype"],
    "hardware.sums.order": ["halves", "cuda"],
    "hardware.functions.float16_casts": ["truncate"],
    "hardware.functions.bfloat16_casts": ["nearest", "truncate"],
    "hardware.functions.flush_subnormals": [True],
    "hardware.functions.library": ["exact", "cuda"],
    "paddle.amp.dtypes": [[], ["float16"]],
    "paddle.kernels.family": ["generic", "cuda1", "cuda2"],
    "paddle.kernels.ops.tanh": [["float32"]],
    "paddle.kernels.computes_in.gelu": ["float16", "bfloat16"],
    "paddle.matmul.float32": ["float32", "tf32", "bfloat16", "float16", "int16"],
    "paddle.conv.float32": ["float32", "tf32", "int16"],
    "paddle.variants.scalars": ["float32", "tensor-dtype"],
    "paddle.variants.overflow_test": ["before-unscale", "after-unscale"],
    "paddle.variants.after_overflow": ["continue", "stop", "zero"],
    "paddle.variants.master_weights": [[], ["adam"], list(OPTIMIZERS)[:4]],
    "paddle.variants.running_variance": ["biased", "unbiased"],
    "paddle.variants.softmax_limit": [64.0, 1e4],
    "paddle.backend.fused_linear": [False, True],
    "paddle.backend.scalar_division": ["div_scale", "scale"],
    "paddle.backend.mixed_add": [False, True],
    "paddle.backend.ties_share_gradient": [False, True],
    "paddle.backend.sign_keeps_nan": [True],
    "paddle.random.stream": ["simamp", "h100"],
}


class Trip(NamedTuple):
    unexplained: list[str]
    trains_alike: bool
    #: The fields whose values did not come back.
    differing: list[str]

    @property
    def came_back(self) -> bool:
        return self.trains_alike and not self.unexplained


def altered(seed: int) -> Device:
    """A card with five fields changed, and half of the time with another matrix unit too."""
    chance = random.Random(seed)
    base = chance.choice([device for device in built_in_devices() if device.host])
    changes = {key: chance.choice(_CHOICES[key]) for key in chance.sample(sorted(_CHOICES), 5)}
    if chance.random() < 0.5:
        model = chance.choice(["nvidia", "nvidia", "cdna1", "cdna2", "cdna3"])
        steps = [2, 4, 8, 16, 32] if model == "cdna2" else [2, 4, 6, 8, 12, 16, 32]
        changes["hardware.matrix_unit.model"] = model
        changes["hardware.matrix_unit.fraction_bits"] = chance.randint(20, 27)
        changes["hardware.matrix_unit.step"] = {
            inputs: chance.choice(steps) for inputs in ("float16", "bfloat16", "tf32")
        }
    return with_overrides(base, changes)


def training_run(device: Device) -> tuple[bytes, list[Shape]]:
    """The weights after two steps in each precision, and the products that those asked for."""
    nn, weights, shapes = paddle.nn, b"", []
    machine = Machine(device)
    machine.listeners.append(lambda event: shapes.extend(shapes_of(event)))
    with running(machine), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        on = Bench(paddle, 7)
        for dtype in ("float32", *device.paddle.amp.dtypes):
            model = nn.Sequential(
                *(nn.Conv2D(3, 16, 3), nn.BatchNorm2D(16), nn.GELU(), nn.Flatten()),
                *(nn.Linear(576, 24), nn.LayerNorm(24), nn.Tanh(), nn.Linear(24, 10)),
            )
            optimizer = paddle.optimizer.AdamW(0.01, parameters=model.parameters())
            for _ in range(2):
                low = "float16" if dtype == "float32" else dtype
                with paddle.amp.auto_cast(dtype != "float32", dtype=low):
                    scores = model(on.noise(6, 3, 8, 8))
                    loss = nn.functional.cross_entropy(scores, paddle.arange(6))
                loss.backward()
                optimizer.step()
                optimizer.clear_grad()
            weights += b"".join(x.numpy().tobytes() for x in model.state_dict().values())
    return weights, list(dict.fromkeys(shapes))


def round_trip(device: Device, folder: Path) -> Trip:
    weights, shapes = training_run(device)
    with running(Machine(device)):
        (folder / "result.json").write_text(json.dumps(collect(paddle, shapes)))
    result = read_result(folder / "result.json")
    assert result.place is not None
    card = calibrate(result, result.place)
    (folder / "card.toml").write_text(toml_of(card, "card"))
    fitted = find_device(folder / "card.toml")
    ours, theirs = facts(fitted), facts(device)
    ours["hardware.products.shapes"] = theirs["hardware.products.shapes"]
    differing = [key for key in theirs if ours[key] != theirs[key]]
    return Trip(card.unexplained, training_run(fitted)[0] == weights, differing)


def main(count: int = 20, first: int = 0) -> int:
    devices = [] if first else [(device.name, device) for device in built_in_devices()]
    devices += [(f"altered {seed}", altered(seed)) for seed in range(first, first + count)]
    lost = 0
    for name, device in devices:
        with tempfile.TemporaryDirectory() as folder:
            trip = round_trip(device, Path(folder))
        lost += not trip.came_back
        verdict = "came back" if trip.came_back else f"LOST: {device.name} {device.overrides}"
        print(f"{name}: {verdict}", *trip.unexplained, *trip.differing, sep="\n  ", flush=True)
    print(f"{len(devices) - lost} of {len(devices)} came back.")
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
