"""Paddle's separate bfloat16 rewrite of the old IR, which is meant for CPUs."""

from simamp.paddle.static.amp.bf16.amp_lists import *
from simamp.paddle.static.amp.bf16.amp_utils import *
from simamp.paddle.static.amp.bf16.decorator import *
