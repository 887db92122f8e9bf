"""Random short programs, run on real Paddle and on simamp to see where they part."""
