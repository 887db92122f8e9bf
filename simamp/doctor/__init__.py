"""`simamp doctor`: what goes wrong under AMP, and which changes cure it."""
