# shellcheck shell=bash
# What every script needs: the checkout's path, errors, and make with a development build's flags.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Prints the first GPU's architecture, as in 90, or nothing.
gpu_architecture() {
    if have nvidia-smi; then
        nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
            sed -n '1s/^\([0-9]*\)\.\([0-9]\)$/\1\2/p' || true
    fi
}

# Unless the caller chose, builds only what this machine can run: its GPU's code, or none.
choose_cuda_flags() {
    cuda_flags=()
    if [[ -v NVCC ]]; then cuda_flags+=("NVCC=$NVCC"); fi
    if [[ -v CUDA_ARCH ]]; then cuda_flags+=("CUDA_ARCH=$CUDA_ARCH"); fi
    if ((${#cuda_flags[@]} == 0)); then
        local architecture
        architecture=$(gpu_architecture)
        if [[ $architecture ]]; then cuda_flags=("CUDA_ARCH=$architecture"); else cuda_flags=(NVCC=); fi
    fi
}

# The lock keeps two scripts in one checkout from writing the same object.
run_make() {
    # An empty array is a choice too, though -v calls it unset.
    declare -p cuda_flags &>/dev/null || choose_cuda_flags
    flock "$repo/Makefile" env -u MAKEFLAGS -u MAKELEVEL \
        make -s -C "$repo" -j"$(nproc)" -l"$(nproc)" "${cuda_flags[@]}" "$@"
}

make_variable() {
    run_make "print-$1"
}
