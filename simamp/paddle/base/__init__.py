"""Paddle's lower layer. `simamp.paddle` adds the names that come from higher ones."""
