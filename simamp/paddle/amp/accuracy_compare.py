"""A spreadsheet that lays the checker's logs of a float32 run and a float16 run side by side."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from simamp.errors import InputError

__all__ = ["TensorInfo", "compare_accuracy", "parse_lines"]

_FIELD = re.compile(r"(\w+)=(.*?)(?=\]?, \w+=|$)")
# From here on, a value rounds to a float16 infinity.
_FLOAT16_OVERFLOW = 65520.0
_STATISTICS = ("max_value", "min_value", "mean_value")
_SIDE = ("dtype", *_STATISTICS, "num_zero")
_TITLES = (
    "op_type",
    "tensor_name",
    "numel",
    "infinite",
    *_SIDE,
    *_SIDE,
    "num_inf",
    "num_nan",
    *_STATISTICS,
)
#: A cell's value, and its colour if it has one.
_Cell = tuple[object, str | None]


class TensorInfo(NamedTuple):
    op_type: str
    tensor_name: str
    dtype: str
    numel: int
    max_value: float
    min_value: float
    mean_value: float
    num_zero: int
    has_inf: int | None
    has_nan: int | None

    @property
    def statistics(self) -> tuple[float, float, float]:
        return self.max_value, self.min_value, self.mean_value


def parse_lines(
    lines: Iterable[str], specified_op_list: Iterable[str] | None = None
) -> list[TensorInfo]:
    infos = []
    for line in lines:
        if "[PRECISION]" not in line:
            continue
        found = dict(_FIELD.findall(line.strip()))
        if specified_op_list is None or found["op"] in specified_op_list:
            largest, smallest, mean = (float(found[key]) for key in ("max", "min", "mean"))
            infinities, nans = (
                int(found[key]) if key in found else None for key in ("num_inf", "num_nan")
            )
            identity = found["op"], found["tensor"], found["dtype"], int(found["numel"])
            infos.append(
                TensorInfo(
                    *identity, largest, smallest, mean, int(found["num_zero"]), infinities, nans
                )
            )
    return infos


def compare_accuracy(
    dump_path: str,
    another_dump_path: str,
    output_filename: str,
    loss_scale: float = 1,
    dump_all_tensors: bool = False,
) -> None:
    """One sheet for each worker's log, and one row for each result of the second run."""
    import xlsxwriter

    logs = sorted(Path(dump_path).glob("*worker_*"))
    if not logs:
        raise InputError(
            f"{dump_path} holds no worker_*.log. "
            "Run with TensorCheckerConfig(output_dir=...) first."
        )
    sheets = {
        log.name: list(_matched(_read(log), _read(Path(another_dump_path) / log.name)))
        for log in logs
    }
    # Names come from the user's program, and must never become formulas or links.
    with xlsxwriter.Workbook(
        output_filename, {"strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        for name, matches in sheets.items():
            _write_sheet(book, name, [_row(*match, loss_scale) for match in matches], loss_scale)
            suspects = dict.fromkeys(
                low.op_type for wide, low, _ in matches if _is_abnormal(wide, low, loss_scale)
            )
            print(f"-- OP Types produce infinite outputs: {list(suspects)}")
    print(f"-- Write to {output_filename}")


def _read(log: Path) -> list[TensorInfo]:
    try:
        return parse_lines(log.read_text(encoding="utf-8").splitlines())
    except FileNotFoundError:
        print(f"-- {log} is not found, and counts as empty.")
        return []
    except OSError as error:
        raise InputError(f"{log}: cannot read this log: {error.strerror}.") from None
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{log}: a [PRECISION] line is damaged ({error}). Run the checker again."
        ) from None


def _matched(
    wide: list[TensorInfo], low: list[TensorInfo]
) -> Iterator[tuple[TensorInfo | None, TensorInfo, int]]:
    """Pair the n-th result of each op and tensor in one run with the n-th in the other."""
    by_key = defaultdict(list)
    for info in wide:
        by_key[info.op_type, info.tensor_name].append(info)
    seen: Counter[tuple[str, str]] = Counter()
    for info in low:
        key = info.op_type, re.sub(r"\.cast_fp(16|32)", "", info.tensor_name)
        index = seen[key]
        partner = by_key[key][index] if index < len(by_key[key]) else None
        seen[key] += partner is not None
        yield partner, info, index


def _overflows(value: float) -> bool:
    return not abs(value) < _FLOAT16_OVERFLOW


def _is_abnormal(wide: TensorInfo | None, low: TensorInfo, loss_scale: float) -> bool:
    extremes = [*low.statistics[:2], *(wide.statistics[:2] if wide else ())]
    if wide and "GRAD" in wide.tensor_name:
        scaled = [value * loss_scale for value in wide.statistics[:2]]
        extremes += scaled
        if any(
            abs(a - b) > 0.01 + 0.01 * abs(b) for a, b in zip(low.statistics, scaled, strict=False)
        ):
            return True
    return bool(low.has_inf or low.has_nan) or any(map(_overflows, extremes))


def _row(wide: TensorInfo | None, low: TensorInfo, index: int, loss_scale: float) -> list[_Cell]:
    abnormal = _is_abnormal(wide, low, loss_scale)
    row: list[_Cell] = [
        (low.op_type, None),
        (f"{low.tensor_name}#{index}" if wide else low.tensor_name, None),
        (low.numel, None),
        (str(int(abnormal)), "red" if abnormal else None),
        *_side(wide),
        *_side(low),
        *(
            ("--" if count is None else count, "red" if count else None)
            for count in (low.has_inf, low.has_nan)
        ),
    ]
    if wide is None:
        return row + [("--", None)] * 3
    for top, bottom in zip(low.statistics, wide.statistics, strict=True):
        ratio = top / bottom if bottom else 1
        expected = any(math.isclose(ratio, scale, rel_tol=0.05) for scale in (1, loss_scale))
        row.append((f"{ratio:.6f}", None if expected else "orange"))
    return row


def _side(info: TensorInfo | None) -> list[_Cell]:
    if info is None:
        return [("--", None)] * len(_SIDE)
    values = [
        (f"{x:.6E}" if abs(x) < 1e-5 else f"{x:.6f}", "red" if _overflows(x) else None)
        for x in info.statistics
    ]
    return [
        (info.dtype, "yellow" if info.dtype == "fp16" else None),
        *values,
        (info.num_zero, None),
    ]


def _write_sheet(book: Any, name: str, rows: list[list[_Cell]], loss_scale: float) -> None:
    sheet = book.add_worksheet(name[:31])
    title = book.add_format({"bold": True, "border": 1, "bg_color": "#6495ED", "align": "center"})
    fills = {
        colour: book.add_format({"bold": True, "bg_color": colour})
        for colour in ("red", "yellow", "orange")
    }
    for cells, heading in (
        ("E1:I1", "fp32"),
        ("J1:P1", f"fp16 (scale={loss_scale})"),
        ("Q1:S1", "fp16 / fp32"),
    ):
        sheet.merge_range(cells, heading, title)
    sheet.write_row(1, 0, _TITLES, title)
    for number, row in enumerate(rows, 2):
        for column, (value, colour) in enumerate(row):
            write = sheet.write_string if isinstance(value, str) else sheet.write_number
            write(number, column, value, fills.get(colour or ""))
    sheet.autofit()
