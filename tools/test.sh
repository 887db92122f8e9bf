#!/usr/bin/env bash
# Runs the tests that do not run real Paddle, in a venv of their own. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${VENV:-.venv-test}

python3 -m venv "$venv"
"$venv/bin/pip" install -q -e '.[test,fast,paddle]'
"$venv/bin/python" -m pytest -q -n auto --simamp-device all "$@"
