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


def _counted(blocks: list[Program]) -> dict[str, list[int]]:
    statistics = OperatorStatistics()
    for call in (call for block in blocks for call in block.calls):
        dtype = call.op.counted_in_programs_as or call.dtype
        statistics.count(call.name() if use_pir_api() else call.type, dtype)
    return statistics.calls


def _get_op_stats_list(program: Program) -> list[dict[str, OperatorStatsUnit]]:
    """One table for each block."""
    tables = (_counted([block]) for block in program.nested)
    return [{name: OperatorStatsUnit(*calls) for name, calls in table.items()} for table in tables]


def collect_operator_stats(program: Program | None = None, print_subblocks: bool = False) -> None:
    blocks = (program or default_main_program()).nested
    if print_subblocks and len(blocks) > 1:
        for index, block in enumerate(blocks):
            _print(f"block {index}", [block])
    _print("all blocks", blocks)


def _print(title: str, blocks: list[Program]) -> None:
    print(f"<{f' op list of {title} ':-^120}>")
    table = _counted(blocks)
    print_operator_stats({name: ",".join(map(str, calls)) for name, calls in table.items()})
