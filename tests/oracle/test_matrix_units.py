"""Long and ragged chains against mmasim, the simulator of Xie et al."""

import numpy as np
import pytest

import simamp
from tests.arithmetic import twins
from tests.arithmetic.conftest import kernels  # noqa: F401
from tests.arithmetic.test_products import STORED
from tests.support import assert_same_bits

MODERN = {
    "float16": "m16n8k16.f32.f16.f16.f32",
    "bfloat16": "m16n8k16.f32.bf16.bf16.f32",
    "tf32": "m16n8k8.f32.tf32.tf32.f32",
}
INSTRUCTIONS = {
    "v100": ("Volta", {"float16": "m8n8k4.f32.f16.f16.f32"}),
    "t4": ("Turing", {"float16": "m16n8k8.f32.f16.f16.f32"}),
    "a100": ("Ampere", MODERN),
    "l40s": ("Ada Lovelace", MODERN),
    "h100": ("Hopper", MODERN),
    "b200": ("Blackwell", MODERN),
    "mi100": ("CDNA1", {"float16": "f32_16x16x16f16", "bfloat16": "f32_16x16x8bf16"}),
    "mi250": ("CDNA2", {"float16": "f32_16x16x16f16", "bfloat16": "f32_16x16x16bf16_1k"}),
    "mi300x": (
        "CDNA3",
        {
            "float16": "f32_16x16x16_f16",
            "bfloat16": "f32_16x16x16_bf16",
            "tf32": "f32_16x16x8_xf32",
        },
    ),
}
CASES = [(device, inputs) for device, (_, formats) in INSTRUCTIONS.items() for inputs in formats]


def by_mmasim(architecture, instruction, inputs, a, b, c):
    torch = pytest.importorskip("torch")
    MFMA = pytest.importorskip("mmasim.amd.sim").MFMA
    MMA = pytest.importorskip("mmasim.nv_ptx.sim").MMA

    unit = (MFMA if architecture.startswith("CDNA") else MMA)(architecture, instruction)
    dtype = {"float16": torch.float16, "bfloat16": torch.bfloat16, "tf32": torch.float32}[inputs]
    depth = 8 if inputs == "tf32" else 16
    missing = -a.shape[1] % depth
    left, right = (
        torch.tensor(x).to(dtype)
        for x in (np.pad(a, ((0, 0), (0, missing))), np.pad(b, ((0, missing), (0, 0))))
    )
    return unit(left, right, torch.tensor(c)).numpy()


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("kind", twins.KINDS)
@pytest.mark.parametrize(("device", "inputs"), CASES)
def test_unit_equals_mmasim(device, inputs, kind):
    architecture, instructions = INSTRUCTIONS[device]
    for depth, addend in ((13, 1), (29, 0), (303, 1)):
        a, b, c = twins.operands(kind, 5, depth, 7, "float32" if inputs == "tf32" else inputs)
        c = c if addend else np.zeros_like(c)
        ours = simamp.mma(a.astype(STORED[inputs]), b.astype(STORED[inputs]), c, device=device)
        assert_same_bits(ours, by_mmasim(architecture, instructions[inputs], inputs, a, b, c))


@pytest.mark.parametrize("kind", twins.KINDS)
@pytest.mark.parametrize("device", ["a100", "h100"])
def test_float16_accumulator_equals_mmasim(device, kind):
    a, b, _ = twins.operands(kind, 5, 75, 7, "float16")
    c = twins.operand("sparse", (5, 7), "float16", 4).astype(np.float16)
    theirs = by_mmasim(INSTRUCTIONS[device][0], "m16n8k16.f16.f16.f16.f16", "float16", a, b, c)
    assert_same_bits(
        simamp.mma(a.astype(np.float16), b.astype(np.float16), c, device=device), theirs
    )
