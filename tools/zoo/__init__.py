"""Surveys the suites' models on real Paddle and on simamp. See docs/model-zoo.md."""
