#!/usr/bin/env bash
# Records every example anew. Only a change that is meant to move bits may need this.
set -euo pipefail
cd "$(dirname "$0")/.."

# The recordings are of revision 1, and show that it stays as released.
first() { echo "${*/%/@1}" | tr ' ' ,; }
all=$(first cpu p100 v100 t4 a100 l40s h100 b200 mi100 mi250 mi300x xpu1 xpu2 xpu3)

simamp record examples/{mlp_*,cnn_*,transformer_*,overflow_*}.py --device "$all" -j 2
# A static program has no device check, so its float16 kernels must exist.
simamp record examples/static_*.py --device "$(first cpu v100 a100 h100 xpu2 xpu3)" -j 2
simamp record examples/sharded_*.py --device "$(first v100 a100 xpu2 xpu3)" --ranks 2

# This one is of revision 2, and needs the `paddle` extra, which nothing in golden/ does.
simamp record examples/hybrid_*.py --device a100,xpu3 --ranks 4 --golden golden-borrowed
