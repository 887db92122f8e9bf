"""Describing a real card: a script that questions it, and a descriptor fitted to its answers."""
