#!/usr/bin/env bash
# Records every example anew. Only a change that is meant to move bits may need this.
set -euo pipefail
cd "$(dirname "$0")/.."

simamp record examples/{mlp_*,cnn_*,transformer_*,overflow_*}.py --device all -j 2
# A static program has no device check, so its float16 kernels must exist.
simamp record examples/static_*.py --device cpu,v100,a100,h100,xpu2,xpu3 -j 2
simamp record examples/sharded_*.py --device v100,a100,xpu2,xpu3 --ranks 2
