"""The lists of the bfloat16 rewrite."""

from collections.abc import Iterable

from simamp.arithmetic.formats import BFLOAT16
from simamp.framework.amp_lists import BF16_WHITE_LIST
from simamp.framework.graph.facts import ONEDNN_BFLOAT16
from simamp.framework.op_names import names_of
from simamp.framework.runtime import current_machine
from simamp.paddle.static.amp.fp16_lists import black_list, gray_list, white_list

__all__ = ["AutoMixedPrecisionListsBF16", "bf16_list", "fp32_list", "gray_list"]

bf16_list = BF16_WHITE_LIST
fp32_list = (black_list | white_list) - bf16_list - gray_list


class AutoMixedPrecisionListsBF16:
    def __init__(
        self,
        custom_bf16_list: Iterable[str] | None = None,
        custom_fp32_list: Iterable[str] | None = None,
        custom_fp32_varnames: Iterable[str] | None = None,
    ) -> None:
        low, full = set(custom_bf16_list or ()), set(custom_fp32_list or ())
        if low & full:
            raise ValueError("Custom bf16 list overlap custom fp32 list")
        self.bf16_list = (set(bf16_list) | low) - full
        self.fp32_list = (set(fp32_list) | full) - low
        self.gray_list = gray_list - low - full
        self.unsupported_list = (_without_cpu_kernel() - bf16_list - gray_list) | full
        self.fp32_varnames = None if custom_fp32_varnames is None else set(custom_fp32_varnames)


def _without_cpu_kernel() -> set[str]:
    cpu = current_machine().cpu
    lacking = (names_of(op) for op in cpu.known_ops if not cpu.has_kernel(op, BFLOAT16))
    return {names.old_ir for names in lacking if names.phi not in ONEDNN_BFLOAT16}
