#!/usr/bin/env bash
# Installs the sdist, the wheel and the git repository in turn, and runs the main job with each,
# outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python -m build --outdir dist "$checkout" >/dev/null
python -m venv venv
cp "$checkout/examples/mlp_o1_float16.py" train.py

devices=all
for source in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    venv/bin/pip install -q "$source"
    test -f venv/lib/python*/site-packages/simamp/py.typed
    venv/bin/simamp record train.py --device "$devices" -j 2 >/dev/null
    venv/bin/simamp check -j 2 | tail -n 1
    venv/bin/simamp record train.py --device xpu2@1 >/dev/null
    venv/bin/simamp diff golden/train/xpu2.jsonl "$checkout/golden/mlp_o1_float16/xpu2.jsonl"
    venv/bin/pip uninstall -q -y simamp
    rm -r golden
    devices=a100,xpu2
done
