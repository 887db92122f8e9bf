"""Saves a new PaddleOCR model with one weight scaled up: CONFIG WEIGHT FACTOR OUTPUT."""

import sys
from pathlib import Path

import paddle
import yaml
from ppocr.modeling.architectures import build_model

config, name, factor, output = sys.argv[1:]
weights = build_model(yaml.safe_load(Path(config).read_text())["Architecture"]).state_dict()
weights[name] *= float(factor)
paddle.save(weights, output)
