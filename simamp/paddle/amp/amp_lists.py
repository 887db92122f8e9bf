"""The AMP lists under Paddle's name for them. Static graphs share them."""

from simamp.paddle._amp_lists import *
