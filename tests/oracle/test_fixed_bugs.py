"""Bugs that Paddle once had in its Python, each put back into a copy of the wheel's source."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import run_simamp

SCRIPTS = Path(__file__).parent / "fixed_bugs"
FLEET = "distributed/fleet"


class Bug(NamedTuple):
    #: The number of Paddle's pull request that fixed it.
    fix: int
    script: str
    options: str
    file: str
    #: The edit that undoes the fix.
    right: str
    wrong: str
    symptom: str


BUGS = [
    Bug(
        58152,
        "warning_without_amp",
        "--device v100 --prefer-source paddle.amp",
        "amp/auto_cast.py",
        right="if enable:\n            # For xpu",
        wrong="if True:\n            # For xpu",
        symptom="warned about bfloat16",
    ),
    Bug(
        51103,
        "recomputed_in_float16",
        "--device a100",
        f"{FLEET}/recompute/recompute_hybrid.py",
        right="dtype=ctx.amp_dtype,",
        wrong="",
        symptom="the gradient is inf",
    ),
    Bug(
        59142,
        "accumulated_main_grad",
        "--device a100 --ranks 2",
        f"{FLEET}/meta_parallel/sharding/group_sharded_stage2.py",
        right="self.scale_in_opt = True",
        wrong="param.main_grad.scale_(self._world_size_scaling)",
        symptom="the weight is -3.0",
    ),
    Bug(
        59611,
        "clipped_main_grad",
        "--device a100 --ranks 2",
        f"{FLEET}/meta_parallel/sharding/group_sharded_stage3.py",
        right="self._optim._inner_opt._grad_clip = ",
        wrong="self._optim._grad_clip = ",
        symptom="the step has the length 1.4",
    ),
]


def source_with(bug, wheel, copy):
    """Links to the wheel's files, but for the one that is edited."""
    on_the_way = [*reversed(Path(bug.file).parents), Path(bug.file)]
    for folder, kept_back in pairwise(on_the_way):
        (copy / folder).mkdir()
        for entry in (wheel / folder).iterdir():
            if entry.name not in (kept_back.name, "__pycache__"):
                (copy / folder / entry.name).symlink_to(entry)
    text = (wheel / bug.file).read_text()
    assert text.count(bug.right) == 1
    (copy / bug.file).write_text(text.replace(bug.right, bug.wrong))
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.fix}-{bug.script}")
def test_a_script_passes_with_the_fix_and_fails_without(bug, wheel, tmp_path):
    command = "run", SCRIPTS / f"{bug.script}.py", *bug.options.split(), "--paddle-source"
    fixed = run_simamp(*command, wheel)
    assert fixed.returncode == 0, fixed.stderr
    broken = run_simamp(*command, source_with(bug, wheel, tmp_path / "paddle"))
    assert broken.returncode == 1, broken.stderr
    assert bug.symptom in broken.stderr
