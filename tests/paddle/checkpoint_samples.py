"""Plain data of every kind that a checkpoint may hold."""

import argparse
import array
import collections
import datetime
import decimal
import fractions
import pathlib
import types

import numpy as np

VALUES = [
    *(None, 2**80, 1j, "é", b"", b"\xff", bytearray(b"ab"), range(3), slice(1, 2), {1}),
    frozenset({(1, 2)}),
    array.array("f", [1, 2]),
    collections.defaultdict(list, loss=[1.0]),
    collections.defaultdict(collections.Counter, words=collections.Counter("aab")),
    collections.defaultdict(int),
    collections.deque([1, 2], maxlen=3),
    collections.OrderedDict(b=1, a=2),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
    *(datetime.date(2020, 1, 2), datetime.time(3, 4), datetime.timedelta(5)),
    *(decimal.Decimal("1.5"), fractions.Fraction(1, 3), pathlib.Path("a/b")),
    *(argparse.Namespace(lr=np.float32(0.1)), types.SimpleNamespace(kind=np.dtype("int8"))),
    *(np.float16(1.5), np.bool_(True), np.str_("cat"), np.str_(""), np.float32),
    np.datetime64("2020-01-02"),
    np.array(["cat", "dog"]),
    np.array([b"x", b"yz"]),
    np.array([[None, "a"], [{"b": np.ones(2)}, 1]], object).T,
    np.array([3, 4], "m8[15s]"),
    np.array([(1, [2, 3], "a")], [("n", ">i2"), ("v", "f4", 2), ("s", "U2")]),
    np.arange(6, dtype=">i4").reshape(2, 3).T,
    np.arange(24.0).reshape(2, 3, 4).transpose(1, 0, 2),
    np.zeros((0, 2)),
]
