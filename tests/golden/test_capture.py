import multiprocessing
import os
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest

import simamp
from simamp import paddle
from simamp.engine.machine import current_machine
from simamp.golden import settling
from simamp.golden.capture import Capture
from simamp.golden.diff import compare
from simamp.golden.format import read_events, read_header
from simamp.golden.store import new_header
from tests.support import run_simamp, write


@pytest.fixture
def record(tmp_path):
    def record(program, name="run", **header):
        path = tmp_path / f"{name}.jsonl"
        with (
            simamp.simulate("a100") as machine,
            Capture(machine, new_header(machine.device, tmp_path, seed=0, **header)) as capture,
        ):
            program()
            capture.finish(path)
        record.path, record.uncovered = path, capture.uncovered
        return [line for _, line in read_events(path)]

    return record


def mark(number, after=0.0):
    time.sleep(after)
    paddle.full([1], number)


def marks(lines):
    return [line.out[0].values[0] for line in lines]


def started(target, *args, **options):
    thread = threading.Thread(target=target, args=args, **options)
    thread.start()
    return thread


def on_xpu2(device="xpu2"):
    with simamp.simulate(device):
        mark(1)


def test_nested_work_names_its_device_and_pins_its_revision(record):
    def program():
        mark(0)
        on_xpu2()
        simamp.mma(np.full((1, 1), 2, "float16"), np.ones((1, 1), "float16"), device="v100")

    lines = record(program)
    assert [line.device for line in lines] == ["", "xpu2", "v100"]
    assert marks(lines) == [0, 1, 2]
    assert read_header(record.path).nested["xpu2"]["xpu2"] >= 1
    with pytest.raises(simamp.InputError, match="revision"):
        record(on_xpu2, nested={"xpu2": {"xpu2": 99}})


def test_another_nested_device_is_a_difference(record, tmp_path):
    record(on_xpu2, "first")
    record(lambda: on_xpu2("v100"), "second")
    assert compare(tmp_path / "first.jsonl", tmp_path / "second.jsonl")


def test_a_thread_comes_where_it_was_started_even_if_nobody_joins_it(record):
    def program():
        mark(0)
        started(mark, 1, 0.1)
        mark(2)
        with ThreadPoolExecutor(2) as pool:
            pool.submit(mark, 4, 0.03)
            pool.submit(mark, 3)
        mark(5)

    assert marks(record(program)) == [0, 1, 2, 4, 3, 5]


def test_it_does_not_matter_which_worker_takes_which_job(record):
    def program(delays):
        with ThreadPool(2) as pool:
            pool.starmap(mark, enumerate(delays), chunksize=1)

    assert record(lambda: program([0.03, 0, 0])) == record(lambda: program([0, 0.03, 0]))


def test_a_loader_may_shuffle_and_read_ahead(record):
    def program():
        batches = queue.Queue(2)

        def load():
            for index in paddle.randperm(50).tolist():
                batches.put(paddle.to_tensor([float(index)]))

        started(load, daemon=True)
        paddle.nn.functional.dropout(batches.get())

    assert [line.op for line in record(program)] == ["randperm", "dropout"]


def test_a_race_for_the_random_stream_is_refused_whoever_wins(record):
    def program(is_ordered):
        thread = started(paddle.rand, [1])
        thread.join() if is_ordered else time.sleep(0.03)
        paddle.rand([1])

    assert len(record(lambda: program(True))) == 2
    with pytest.raises(simamp.InputError, match="two threads use the random stream"):
        record(lambda: program(False))


def test_a_thread_that_never_rests_is_refused(record, monkeypatch):
    monkeypatch.setattr(settling, "DAEMON_SECONDS", 0.05)
    stop = threading.Event()

    def busy():
        while not stop.is_set():
            mark(1, 0.001)

    try:
        with pytest.raises(simamp.InputError, match="still at work"):
            record(lambda: started(busy, daemon=True))
    finally:
        stop.set()


def test_a_tasks_exception_fails_the_run_unless_it_is_asked_for(record):
    def program(asks):
        mark(0)
        with ThreadPoolExecutor(1) as pool:
            task = pool.submit(int, "x")
        return asks and task.exception()

    assert marks(record(lambda: program(True))) == [0]
    with pytest.raises(simamp.InputError, match="raised ValueError"):
        record(lambda: program(False))


def forked(target, *args):
    child = multiprocessing.get_context("fork").Process(target=target, args=args)
    child.start()
    child.join()


def python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "child",
    [
        lambda: forked(mark, 1),
        lambda: python("from simamp import paddle; paddle.ones([1])"),
        lambda: python("import importlib.util; importlib.util.find_spec('paddle')"),
        lambda: subprocess.run(
            [sys.executable, "-c", "from simamp import paddle; paddle.ones([1])"],
            env={"PYTHONPATH": os.pathsep.join(sys.path)},
        ),
    ],
)
def test_work_in_a_child_process_is_refused(record, child):
    with pytest.raises(simamp.InputError, match="a child process"):
        record(lambda: (mark(0), child()))


def test_idle_and_unrecorded_children_are_fine(record):
    def program():
        mark(0)
        forked(paddle.to_tensor, [1])
        python("pass")
        with simamp.unrecorded():
            forked(mark, 1)
            python("import importlib.util; importlib.util.find_spec('paddle')")

    assert marks(record(program)) == [0]


def test_a_recording_with_no_op_is_refused(record):
    with pytest.raises(simamp.InputError, match="would be empty"):
        record(lambda: paddle.to_tensor([1.0]))


def test_unrecorded_nests_decorates_and_leaves_other_threads_alone(record):
    def program():
        go = threading.Event()
        other = started(lambda: (go.wait(), mark(1)))
        with simamp.unrecorded():
            simamp.unrecorded()(mark)(7)
            mark(8)
            on_xpu2()
            started(mark, 9).join()
            go.set()
            other.join()
        mark(2)

    assert marks(record(program)) == [1, 2]


def test_an_older_header_records_what_it_did_then(record):
    def program():
        with simamp.simulate("xpu2"):
            mark(1)
        forked(mark, 2)

    assert record(program, covers=()) == []
    assert record.uncovered == {"simulate", "processes"}


def test_a_thread_inherits_its_device_and_neither_grad_mode_nor_amp():
    seen = []

    def look():
        device = current_machine().device.name
        seen.append((device, paddle.is_grad_enabled(), paddle.is_autocast_enabled()))
        paddle.set_grad_enabled(False)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with simamp.simulate("xpu2"):
            with paddle.no_grad(), paddle.amp.auto_cast():
                started(look).join()
            pool.submit(look).result()
            assert paddle.is_grad_enabled()
    assert seen == [("xpu2", True, False)] * 2


def test_a_layer_that_runs_in_one_thread_is_in_no_other_threads_path(record):
    inside, done = threading.Event(), threading.Event()

    class Waits(paddle.nn.Layer):
        def forward(self):
            inside.set()
            done.wait()
            mark(1)

    def program():
        started(Waits())
        inside.wait()
        paddle.nn.ReLU()(paddle.ones([1]))
        done.set()

    assert [line.layer for line in record(program)] == ["Waits", "", "ReLU"]


@pytest.mark.slow
def test_a_script_is_recorded_to_the_end_of_its_exit_handlers(tmp_path):
    write(tmp_path / "rank.py", "import paddle\npaddle.full([1], 1)\n")
    script = """
        import atexit, threading, time, paddle, simamp
        paddle.full([1], 0)
        simamp.run_ranks("rank.py", 2, device="xpu2")
        threading.Thread(target=lambda: (time.sleep(0.2), paddle.full([1], 2))).start()
        atexit.register(paddle.full, [1], 3)
    """
    write(tmp_path / "s.py", script)
    done = run_simamp("record", "s.py", cwd=tmp_path)
    golden = tmp_path / "golden/s/a100.jsonl"
    assert done.returncode == 0, done.stderr
    lines = [line for _, line in read_events(golden)]
    assert marks(lines) == [0, 1, 1, 2, 3]
    assert [line.origin for line in lines[1:3]] == ["on xpu2", "on xpu2, rank 1"]

    # What the first release wrote for it.
    header, first, *_ = golden.read_text().splitlines()
    header = header.partition(',"covers"')[0]
    golden.write_text(f'{header}}}\n{first}\n{{"end":1}}\n')
    done = run_simamp("check", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    for words in ("simamp.run_ranks", "threads that outlive", "exit handlers", "simamp record"):
        assert words in done.stdout.partition("note:")[0]
