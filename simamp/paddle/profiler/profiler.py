"""A profiler that counts steps, and has no trace to hand over, export or summarize."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Self

from simamp.paddle.profiler.profiler_statistic import SortedKeys

__all__ = [
    "Profiler", "ProfilerState", "ProfilerTarget", "SummaryView", "export_chrome_tracing",
    "export_protobuf", "make_scheduler",
]  # fmt: skip

ProfilerState = Enum("ProfilerState", "CLOSED READY RECORD RECORD_AND_RETURN", start=0)
ProfilerTarget = Enum("ProfilerTarget", "CPU GPU XPU CUSTOM_DEVICE", start=0)
SummaryView = Enum(
    "SummaryView",
    "DeviceView OverView ModelView DistributedView KernelView OperatorView MemoryView "
    "MemoryManipulationView UDFView",
    start=0,
)
_Schedule = Callable[[int], ProfilerState]
_Handler = Callable[["Profiler"], None]


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> _Schedule:
    cycle = [
        *[ProfilerState.CLOSED] * closed,
        *[ProfilerState.READY] * ready,
        *[ProfilerState.RECORD] * (record - 1),
        ProfilerState.RECORD_AND_RETURN,
    ]

    def state_at(step: int) -> ProfilerState:
        finished, position = divmod(step - skip_first, len(cycle))
        return ProfilerState.CLOSED if finished < 0 or finished >= repeat > 0 else cycle[position]

    return state_at


def export_chrome_tracing(dir_name: str, worker_name: str | None = None) -> _Handler:
    return lambda profiler: None


def export_protobuf(dir_name: str, worker_name: str | None = None) -> _Handler:
    return lambda profiler: None


class Profiler:
    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: _Schedule | tuple[int, int] | None = None,
        on_trace_ready: _Handler | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Iterable[str] = (),
        with_flops: bool = False,
    ) -> None:
        self.timer_only, self.step_num, self.profiler_result = timer_only, 0, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def step(self, num_samples: int | None = None) -> None:
        self.step_num += not self.timer_only

    def step_info(self, unit: str | None = None) -> str:
        return ""

    def export(self, path: str = "", format: str = "json") -> None:
        pass

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | list[SummaryView] | None = None,
    ) -> None:
        pass
