"""The import hook, and running Paddle's own Python on the engine. docs/borrowing.md explains it."""
