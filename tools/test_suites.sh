#!/usr/bin/env bash
# Runs the model suites' wheels on simamp's wheel, and the pinned bits, all under numpy 1.26.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/venv"
export PATH=$work/venv/bin:$PATH
pip install -q "$checkout[test,fast,paddle]" 'numpy==1.26.*' 'opencv-python-headless<4.7' \
    easydict faiss-cpu filelock prettytable pyyaml requests scikit-learn six tqdm \
    aistudio-sdk==0.2.6 colorama colorlog datasets==3.2.0 fastapi huggingface-hub==0.29.3 jieba jinja2 \
    omegaconf 'pyarrow<22' regex rich sentencepiece seqeval 'tokenizers==0.21.*'
# Their own lists would bring an OpenCV that needs a screen, and a dashboard that is not used.
pip install -q --no-deps paddleclas==2.6.0 paddleseg==2.8.0 paddlenlp==3.0.0b4

cp -r "$checkout/tests" "$checkout/pyproject.toml" "$work"
cd "$work"
pytest -q -n auto -m suites tests/suites
pytest -q -n auto tests/pinned tests/released
