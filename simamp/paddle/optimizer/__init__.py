"""Optimizers and learning-rate schedules."""

from simamp.paddle.optimizer import lr
from simamp.paddle.optimizer.adam import Adam, AdamW
from simamp.paddle.optimizer.classic import SGD, Adadelta, Momentum, RMSProp
from simamp.paddle.optimizer.optimizer import Optimizer

__all__ = ["SGD", "Adadelta", "Adam", "AdamW", "Momentum", "Optimizer", "RMSProp", "lr"]
