"""What NVIDIA's instructions and libraries compute, as pure functions on arrays."""
