"""Optimizers and learning-rate schedules."""

from simamp.paddle.optimizer import lr
from simamp.paddle.optimizer.adadelta import Adadelta
from simamp.paddle.optimizer.adam import Adam
from simamp.paddle.optimizer.adamw import AdamW
from simamp.paddle.optimizer.momentum import Momentum
from simamp.paddle.optimizer.optimizer import Optimizer
from simamp.paddle.optimizer.rmsprop import RMSProp
from simamp.paddle.optimizer.sgd import SGD

__all__ = ["SGD", "Adadelta", "Adam", "AdamW", "Momentum", "Optimizer", "RMSProp", "lr"]
