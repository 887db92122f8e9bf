"""Pure functions on numpy arrays, whose results have the same bits on every machine."""
