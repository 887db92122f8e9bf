"""What Paddle keeps in C++: dtypes, places, flags, Tensor, the cast policy and statistics."""
