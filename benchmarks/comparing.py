"""What `simamp compare` costs on an evaluation loop. As a script, this is that loop."""

import sys

from timing import in_a_fresh_process, report, with_each_kernel_set

BATCHES = 1000
_COMMAND = """
import contextlib, io, resource
from simamp.cli import main
with contextlib.redirect_stdout(io.StringIO()):
    assert main({arguments!r}) in (0, 1)
usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print(sum(usage.ru_utime + usage.ru_stime for usage in usages))
"""


def comparing():
    times, memories = zip(*with_each_kernel_set(_ratios), strict=True)
    report(f"compare a100,xpu2 against run a100: {BATCHES} batches, all processes", *times)
    report(f"compare's own peak memory: {BATCHES} batches against {BATCHES // 4}", *memories)


def _ratios():
    _cost("compare", "a100,xpu2", 1)  # Fills numba's cache.
    alone, _ = _cost("run", "a100", BATCHES)
    _, little = _cost("compare", "a100,xpu2", BATCHES // 4)
    seconds, memory = _cost("compare", "a100,xpu2", BATCHES)
    return seconds / alone, memory / little


def _cost(command, devices, batches):
    arguments = [command, __file__, "--device", devices, "--", str(batches)]
    return in_a_fresh_process(_COMMAND.format(arguments=arguments))


if __name__ == "__main__":
    import paddle
    from paddle import nn

    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10), nn.Softmax())
    with paddle.no_grad(), paddle.amp.auto_cast():
        for _ in range(int(sys.argv[1])):
            model(paddle.rand([32, 64]))
