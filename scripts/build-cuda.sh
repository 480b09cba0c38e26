#!/usr/bin/env bash
# Builds both binaries with CUDA on x86-64 Linux. It needs no GPU, and no toolkit if micromamba is there.
#
#   CUDA_COMPUTE_CAP=90 CUDA_VERSION=13.0 scripts/build-cuda.sh [FEATURES]
set -euo pipefail
cd "$(dirname "$0")/.."

# With a GPU present, the build asks it instead.
command -v nvidia-smi >/dev/null || export CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-90}

if ! command -v nvcc >/dev/null; then
    toolkit=${XDG_CACHE_HOME:-$HOME/.cache}/ear/cuda
    if [ ! -x "$toolkit/bin/nvcc" ]; then
        command -v micromamba >/dev/null || { echo "error: install the CUDA toolkit 12 or 13, or micromamba" >&2; exit 1; }
        micromamba create --yes --prefix "$toolkit" --channel conda-forge "cuda-version=${CUDA_VERSION:-12.9}" \
            cuda-nvcc cuda-cudart-dev cuda-nvrtc-dev libcublas-dev libcurand-dev cuda-driver-dev
    fi
    export PATH=$PATH:$toolkit/bin:$toolkit/nvvm/bin
    export CUDA_ROOT=$toolkit/targets/x86_64-linux
    export CUDA_PATH=$CUDA_ROOT
    # The stub stands in for the driver at link time only.
    export LIBRARY_PATH=$CUDA_ROOT/lib:$CUDA_ROOT/lib/stubs${LIBRARY_PATH:+:$LIBRARY_PATH}
    echo "To run the binary, add $CUDA_ROOT/lib to LD_LIBRARY_PATH." >&2
fi

cargo build --release --locked --bin ear-server --bin ear-trainer --features "ear-server/${1:-cuda}"
