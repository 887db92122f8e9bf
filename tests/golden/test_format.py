import json

import numpy as np
import pytest
import safetensors
import xxhash

from simamp import InputError, paddle
from simamp.golden.diff import first_difference
from simamp.golden.format import read_events
from simamp.golden.tensors import tensors_path
from simamp.golden.values import describe


def ramp(dtype="float16", start=1):
    return paddle.to_tensor(np.arange(start, start + 6), dtype)


def test_the_digest_is_as_documented():
    array = np.arange(6, dtype="<f2").reshape(2, 3).T
    assert describe(array).digest == xxhash.xxh3_64_hexdigest(b"float16[3,2]" + array.tobytes("C"))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 3, 4, 5], ((1, 5), 0, 0)),
        ([-1, -2, -3, -4, -5], ((-5, -1), 0, 0)),
        ([-0.0, 0, -2, 3, np.inf, np.nan], ((-2, 3), 2, 2)),
        ([np.nan] * 5, (("nan", "nan"), 0, 5)),
    ],
)
def test_statistics(dtype, values, expected):
    value = describe(np.array(values, dtype))
    assert (value.range, value.zeros, value.nonfinite) == expected


@pytest.mark.parametrize(
    ("program", "tensors", "change"),
    [
        (lambda: ramp(start=2) * 2, False, "the program's input: values"),
        (lambda: ramp().exp(), False, "the op sequence"),
        (lambda: ramp() * 2 * 2, False, "the op sequence: the actual run goes on"),
        (lambda: ramp("float32") * 2, False, "a dtype: float32, not float16"),
        (lambda: ramp() * 2.002, False, "values (record with --tensors"),
        (lambda: ramp() * 2.002, True, "values: 6 of 6 differ, by up to 2 ULPs"),
    ],
)
def test_the_kind_of_change_is_named(record, program, tensors, change):
    report = first_difference(
        record("old", lambda: ramp() * 2, tensors), record("new", program, tensors)
    )
    assert change in report
    assert all(word in report for word in ("expected:", "actual:", "descriptor: unchanged"))


def test_stored_tensors_open_with_the_safetensors_library(record):
    path = record("old", lambda: ramp("bfloat16").reshape([2, 3]).T, tensors=True)
    stored = dict(safetensors.deserialize(tensors_path(path).read_bytes()))
    last = stored[list(read_events(path))[-1][1].out[0].digest]
    assert (last["dtype"], last["shape"]) == ("BF16", [3, 2])
    stored = paddle.to_tensor(np.frombuffer(last["data"], np.uint16))
    assert stored.astype("float32").tolist() == [1, 4, 2, 5, 3, 6]


def test_spelling_and_what_only_informs_change_nothing(record):
    path = record("old", lambda: ramp() * 2)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    lines[0]["descriptor_digest"], lines[2]["why"], lines[2]["out"][0]["range"] = (
        "other",
        "other",
        [0, 0],
    )
    other = path.with_name("new.jsonl")
    other.write_bytes(
        b"\xef\xbb\xbf" + "".join(f"{json.dumps(line)}\r\n" for line in lines).encode()
    )
    assert first_difference(path, other) is None


def test_a_file_cut_anywhere_is_refused(record):
    path = record("old", lambda: ramp() * 2)
    whole, cut = path.read_bytes(), path.with_name("cut.jsonl")
    for length in range(len(whole) - 1):
        cut.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut.jsonl.*(cut short|damaged)"):
            first_difference(path, cut)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"simamp_golden":1', b'"simamp_golden":3', "newer than this simamp"),
        (b'"seed":0', b'"seed":"x"', r"damaged.*\$.seed"),
        (b'"op":"scale"', b'"op":7', r":3: .*damaged.*\$.op"),
        (b'{"end":2}', b'{"end":3}', "counts 3 events"),
        (b'{"end"', b"<<<<<<< HEAD\n", "damaged"),
        pytest.param(b"scale", b"s" * (5 << 20), "over 4 MiB", id="huge"),
    ],
)
def test_a_damaged_file_is_refused(record, old, new, message):
    path = record("old", lambda: ramp() * 2)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        first_difference(path, path)
