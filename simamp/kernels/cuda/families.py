"""A released family never changes. New choices go into a new one, with the last as its base."""

from simamp.engine.families import GENERIC, Family

#: How the kernels group their terms. Sums and functions are the device's, and nothing is fused.
CUDA1 = Family("cuda1", base=GENERIC)
#: Also clamps as the GPU functors compare, which loses a NaN.
ROCM2 = Family("rocm2", base=CUDA1)
#: Also has the kernels' own trees of sums, and fuses where nvcc does.
CUDA2 = Family("cuda2", base=ROCM2, evidence="published")
