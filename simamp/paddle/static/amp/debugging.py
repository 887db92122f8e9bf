"""Counting a program's ops by dtype."""

from typing import NamedTuple

from simamp.framework.graph.program import Program
from simamp.framework.statistics import OperatorStatistics, print_operator_stats
from simamp.paddle.base.framework import use_pir_api
from simamp.paddle.pir.core import default_main_program

__all__ = ["OperatorStatsUnit", "_get_op_stats_list", "collect_operator_stats"]


class OperatorStatsUnit(NamedTuple):
    fp16_calls: int
    bf16_calls: int
    fp32_calls: int
    other_calls: int


def _get_op_stats_list(program: Program) -> list[dict[str, OperatorStatsUnit]]:
    """One table for each block."""
    statistics = OperatorStatistics()
    for call in program.ops:
        dtype = call.op.counted_in_programs_as or call.dtype
        statistics.count(call.name() if use_pir_api() else call.type, dtype)
    return [{name: OperatorStatsUnit(*calls) for name, calls in statistics.calls.items()}]


def collect_operator_stats(program: Program | None = None, print_subblocks: bool = False) -> None:
    (table,) = _get_op_stats_list(program or default_main_program())
    print(f"<{' op list of all blocks ':-^120}>")
    print_operator_stats({name: ",".join(map(str, calls)) for name, calls in table.items()})
