"""A released family never changes. New choices go into a new one, with the last as its base."""

from simamp.engine.families import GENERIC, Family

#: How the kernels group their terms. Sums and functions are the device's, and nothing is fused.
CUDA1 = Family("cuda1", base=GENERIC)
#: Also clamps as the CUDA functors compare, which loses a NaN.
CUDA2 = Family("cuda2", base=CUDA1)
