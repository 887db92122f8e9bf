"""The profiler. It accepts its calls and records nothing, since simulated times mean nothing."""

from simamp.paddle.profiler.profiler import (
    Profiler,
    ProfilerState,
    ProfilerTarget,
    SummaryView,
    export_chrome_tracing,
    export_protobuf,
    make_scheduler,
)
from simamp.paddle.profiler.profiler_statistic import SortedKeys
from simamp.paddle.profiler.utils import RecordEvent
