"""Learning rates over twelve epochs, to the digits that every libm agrees on."""

from simamp import paddle
from tests.pinned.digests import fresh

KEYS, COLUMNS = ["schedule"], ["cpu@1"]
SCHEDULES = {
    "CosineAnnealingDecay": (0.1, 5, 0.01),
    "CyclicLR": (0.01, 0.1, 2, 3, "triangular2"),
    "ExponentialDecay": (0.1, 0.9),
    "LambdaDecay": (0.1, lambda epoch: 1 / (epoch + 1)),
    "LinearWarmup": (0.1, 3, 0.01, 0.08),
    "MultiStepDecay": (0.1, [2, 7]),
    "NoamDecay": (16, 4),
    "OneCycleLR": (0.1, 13),
    "PiecewiseDecay": ([2, 7], [0.1, 0.05, 0.01]),
    "PolynomialDecay": (0.1, 5, 0.001, 2.0, True),
    "StepDecay": (0.1, 5),
}


def rates(device, name):
    with fresh(device):
        schedule, found = getattr(paddle.optimizer.lr, name)(*SCHEDULES[name]), []
        for _ in range(12):
            found.append(f"{schedule():.7g}")
            schedule.step()
    return " ".join(found)


def rows():
    for name in SCHEDULES:
        yield (name,), rates, name
