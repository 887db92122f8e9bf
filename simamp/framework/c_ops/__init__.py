"""What `paddle._C_ops` holds: each op under the name and signature that Paddle's C++ gives it.

A family's module lists its functions in `__all__`, and `paddle/_C_ops.py` has one line for it.
A name that ends in `_` writes its result into its first argument.
"""
