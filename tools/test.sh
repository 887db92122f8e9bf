#!/usr/bin/env bash
# Runs the tests that do not run real Paddle, in a venv of their own. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${VENV:-.venv-test}

case $OSTYPE in
    msys* | cygwin*) system_python=python python=$venv/Scripts/python ;;
    *) system_python=python3 python=$venv/bin/python ;;
esac

"$system_python" -m venv "$venv"
"$python" -m pip install -q -e '.[test,fast,paddle]'
"$python" -m pytest -q -n auto --simamp-device all "$@"
