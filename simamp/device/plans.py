"""Which plan a device's library has for a product: a listed one, or else a guess."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from simamp.arithmetic.plan import Plan
from simamp.device.gemm import Gemm, Layout
from simamp.device.kernels import BUILT_IN_FOLDER, digest_of
from simamp.device.neighbours import Shapes
from simamp.device.plan_table import read_listing, read_plans
from simamp.device.schema import Products
from simamp.errors import InputError

#: Each table's file, and the columns that say whether a row is known to hold for it.
_TABLES = {
    "h100": ("h100.npz", ("reproduced",)),
    "h200": ("h100.npz", ("reproduced", "same_on_h200")),
}
_TYPES = ("float32", "tf32", "float16", "bfloat16")
_KEY = re.compile(
    rf"({'|'.join(_TYPES)}) ({'|'.join(get_args(Layout))}) " + "x".join([r"([1-9][0-9]{0,8})"] * 4)
)


class Choice(NamedTuple):
    #: None is a single chain.
    plan: Plan | None
    is_guess: bool


class Plans:
    """Those of one descriptor: its own shapes, and behind them the table that it names."""

    def __init__(self, products: Products) -> None:
        self._products, self._table = products, products.plans
        self._own: dict[tuple[str, Layout], dict[Gemm, str]] = defaultdict(dict)
        for key, plan in products.shapes.items():
            inputs, gemm = parse_key(key)
            self._own[inputs, gemm.layout][gemm] = plan
        self.choose = lru_cache(maxsize=4096)(self._choose)

    def __reduce__(self) -> tuple[type["Plans"], tuple[Products]]:
        return Plans, (self._products,)

    def _choose(self, inputs: str, gemm: Gemm) -> Choice:
        """`inputs` is the type that the product computes in."""
        if not (self._table or self._own):
            return Choice(None, is_guess=False)
        if plan := self._own.get((inputs, gemm.layout), {}).get(gemm):
            return Choice(Plan.parse(plan), is_guess=False)
        # TT and linear are not listed for every shape or type. NN is the most like them.
        shapes = self._shapes(inputs, gemm.layout) or self._shapes(inputs, "NN")
        if shapes is None:
            return Choice(None, is_guess=True)
        if (row := shapes.find(gemm)) is not None:
            return Choice(shapes.plan(row), is_guess=not shapes.are_known[row])
        return Choice(shapes.guess(gemm), is_guess=True)

    def _shapes(self, inputs: str, layout: Layout) -> Shapes | None:
        if self._table and (listed := table_shapes(self._table, inputs, layout)):
            return listed
        if not (own := self._own.get((inputs, layout))):
            return None
        sizes = np.array([gemm[1:] for gemm in sorted(own)]).T
        plans = [own[gemm] for gemm in sorted(own)]
        return Shapes(inputs, layout, sizes, np.arange(len(own)), plans, np.ones(len(own), bool))


@cache
def table_shapes(table: str, inputs: str, layout: Layout) -> Shapes | None:
    path = _path(table)
    if (listing := read_listing(path, inputs, layout)) is None:
        return None
    are_known = np.all([getattr(listing, column) for column in _TABLES[table][1]], axis=0)
    return Shapes(inputs, layout, np.array(listing[:4]), listing.plan, read_plans(path), are_known)


@cache
def table_digest(table: str) -> str:
    """From the checksums in the archive's directory, so that no member is read."""
    with zipfile.ZipFile(_path(table)) as archive:
        return digest_of({member.filename: member.CRC for member in archive.infolist()})


def _path(table: str) -> Path:
    return BUILT_IN_FOLDER / "plans" / _TABLES[table][0]


def shape_key(inputs: str, gemm: Gemm) -> str:
    """As `hardware.products.shapes` spells it: ``float16 NT 1x32x4096x10``."""
    return f"{inputs} {gemm}"


def parse_key(key: str) -> tuple[str, Gemm]:
    if not (match := _KEY.fullmatch(key)):
        raise ValueError(
            f"this names no product. Write a type ({', '.join(_TYPES)}), a layout "
            f'({", ".join(get_args(Layout))}) and BATCHxMxKxN, as in "float16 NT 1x32x4096x10"'
        )
    inputs, layout, *sizes = match.groups()
    return inputs, Gemm._make((layout, *map(int, sizes)))


def check_plans(source: Path | str, table: str, shapes: Mapping[str, str]) -> None:
    if table and table not in _TABLES:
        raise InputError(
            f"{source}: hardware.products.plans must be one of {', '.join(map(repr, _TABLES))} or "
            f"empty, not {table!r}. List plans of your own under [hardware.products.shapes]."
        )
    for key, plan in shapes.items():
        try:
            parse_key(key)
            if not plan.strip():
                raise ValueError('the plan is empty. Write one, such as "step=16 chunk=256"')
            Plan.parse(plan)
        except ValueError as error:
            raise InputError(f'{source}: hardware.products.shapes."{key}": {error}.') from None
