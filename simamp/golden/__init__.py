"""Golden files: recording events, storing them, and comparing two recordings."""
