"""`simamp kernels`: which ops a name stands for, and in which dtypes each device has them."""
