"""From a function to its program."""
