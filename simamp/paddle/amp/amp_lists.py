"""The AMP lists under Paddle's name for them. Static graphs share them."""

from simamp.framework.amp_lists import *
