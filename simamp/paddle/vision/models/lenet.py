"""LeNet, for 28 x 28 images."""

from simamp.framework.tensor import Tensor
from simamp.paddle import nn

__all__ = ["LeNet"]


class LeNet(nn.Layer):
    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.num_classes = num_classes
        convolutions = nn.Conv2D(1, 6, 3, padding=1), nn.Conv2D(6, 16, 5)
        self.features = nn.Sequential(
            *(x for conv in convolutions for x in (conv, nn.ReLU(), nn.MaxPool2D(2, 2)))
        )
        if num_classes > 0:
            self.fc = nn.Sequential(
                nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, num_classes)
            )

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.features(inputs)
        return self.fc(features.flatten(1)) if self.num_classes > 0 else features
