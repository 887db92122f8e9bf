"""Paddle's separate bfloat16 rewrite for CPUs, which simamp lacks. Use `decorate(dtype=...)`."""

from simamp.paddle.static.amp.bf16.amp_lists import *
from simamp.paddle.static.amp.bf16.amp_utils import *
from simamp.paddle.static.amp.bf16.decorator import *
