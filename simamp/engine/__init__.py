"""The engine: tensors, the tape, the dispatcher and its events, and the Machine."""
