"""What Paddle keeps in C++: dtypes, places, flags, Tensor, the cast policy and statistics."""

# The engine knows no kernel, so the framework brings them.
import simamp.kernels  # noqa: F401
