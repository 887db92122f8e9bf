#!/usr/bin/env bash
# Shows that simamp gives the same bits on other processors, library versions and Pythons.
# Run it on x86-64 Linux, in an environment with the `test`, `fast` and `paddle` extras. It needs
# micromamba, and Debian's qemu-user, libc6-arm64-cross and libstdc++6-arm64-cross.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export SIMAMP_KERNELS=numpy

libraries=(mpmath msgspec pytest threadpoolctl typing_extensions xxhash)
# Some samples borrow Paddle's Python, which runs on any processor.
SIMAMP_PADDLE_SOURCE=$(python -c 'from importlib.util import find_spec; print(*find_spec("paddle").submodule_search_locations)')
export SIMAMP_PADDLE_SOURCE
avx2=(NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" OPENBLAS_CORETYPE=Haswell)
sse=(NPY_DISABLE_CPU_FEATURES="X86_V3 X86_V4 AVX512_ICL AVX512_SPR" OPENBLAS_CORETYPE=Nehalem)
arm=(PYTHONPATH="$work/arm-libraries" qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu
     "$work/arm/bin/python3.11")

# on NAME [VARIABLE=VALUE...] PYTHON
on() {
    local line
    line=$(env "${@:2}" tools/same_bits.py)
    printf '%-44s%s\n' "$1" "$line"
    echo "$line" >>"$work/simamp"
}

on_other_versions() {
    python -m venv "$work/oldest"
    local pip=("$work/oldest/bin/pip" install -q) oldest="$work/oldest/bin/python"
    "${pip[@]}" . numpy==1.26.0 ml_dtypes==0.5.0 numba==0.61.0 pytest==8.2.0 "${libraries[@]}"
    on "numpy 1.26, oldest ml_dtypes" "$oldest"
    on "numpy 1.26, oldest numba" SIMAMP_KERNELS=numba "$oldest"
    "$oldest" -m pytest -q tests/arithmetic/test_{rounding,random,products}.py
    # The oldest pytest too, on the tests that reach simamp/testing/internals.py and need no xdist.
    "$oldest" -m pytest -q -m '' tests/plugin/test_{devices,coverage}.py -k 'not no_change'
    "${pip[@]}" numpy==2.0.0
    on "numpy 2.0, oldest ml_dtypes" "$oldest"
    micromamba create -q -y -p "$work/newest" -c conda-forge python=3.13 pip >/dev/null
    "$work/newest/bin/python" -m pip install -q numpy ml_dtypes "${libraries[@]}"
    on "Python 3.13, newest numpy and ml_dtypes" "$work/newest/bin/python"
}

on_arm() {
    micromamba create -q -y -p "$work/arm" --platform linux-aarch64 -c conda-forge python=3.11 >/dev/null
    python -m pip install -q --no-warn-conflicts --only-binary=:all: --python-version 3.11 --target "$work/arm-libraries" \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy ml_dtypes "${libraries[@]}"
    on "64-bit ARM, emulated" SIMAMP_THREADS=1 "${arm[@]}"
}

on_arm &
emulated=$!
for threads in 1 2; do
    limits=(SIMAMP_THREADS=$threads OPENBLAS_NUM_THREADS=$threads)
    on "this processor, threads: $threads" "${limits[@]}" python
    on "AVX2 and Haswell BLAS, threads: $threads" "${limits[@]}" "${avx2[@]}" python
    on "SSE and Nehalem BLAS, threads: $threads" "${limits[@]}" "${sse[@]}" python
done
on "compiled kernels" SIMAMP_KERNELS=numba python
on_other_versions
wait "$emulated"

answers() { sort -u | wc -l; }
control=$({
    python tools/same_bits.py --control
    env "${avx2[@]}" python tools/same_bits.py --control
    env "${sse[@]}" python tools/same_bits.py --control
    env "${arm[@]}" tools/same_bits.py --control
} | answers)
ours=$(answers <"$work/simamp")
echo "Different answers: $ours from simamp, and $control from plain numpy on four processors."
test "$ours" -eq 1 -a "$control" -gt 1
