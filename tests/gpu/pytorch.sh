# shellcheck shell=bash disable=SC2034,SC2154 # The variables are those of tests/gpu/check.
# How tests/gpu/check runs and judges the rows of tests/gpu/pytorch-rows.

# The frameworks bring their own libraries, and must not be handed the toolkit's.
users_path=${LD_LIBRARY_PATH:-}

users_python() { LD_LIBRARY_PATH=$users_path "$PYTHON" "$@" 2>/dev/null; }

# Sets `torch` to the version of a CUDA build, if there is one.
find_pytorch() {
    torch=$(users_python -c 'import torch
print(torch.__version__ if torch.version.cuda else "")') || torch=
}

# python_job [needs=MODULE[:NAME]] [VARIABLE=VALUE...] JOB ARGUMENT...
# Sets `environment` and `command`, or fails and says in `note` what is missing.
python_job() {
    [[ -n $torch ]] || { note="skipped: no PyTorch with CUDA in PYTHON=$PYTHON" && return 1; }
    if [[ $1 == needs=* ]]; then
        users_python -c 'import pkgutil, sys; pkgutil.resolve_name(sys.argv[1])' "${1#needs=}" ||
            { note="skipped: no ${1#needs=} in PYTHON=$PYTHON" && return 1; }
        shift
    fi
    # The user's choice of allocator would change what a row is about.
    environment=(-u PYTORCH_ALLOC_CONF -u PYTORCH_CUDA_ALLOC_CONF -u PYTORCH_NO_CUDA_MEMORY_CACHING
        "LD_LIBRARY_PATH=$users_path")
    while [[ $1 == *=* ]]; do
        environment+=("$1")
        shift
    done
    command=("$PYTHON" "$here/../frameworks/jobs/$1.py" "${@:2}")
    command=("${command[@]/#WORK/"$programs/libwork.so"}")
}

# For a job that prints "shown FREE TOTAL" several times. Both must stay the same distance below the
# truth, and that at most half the reserve. Two runs on a real card may differ by a few MiB.
judge_shown() {
    judge without "$@"
    [[ $verdict == pass ]] || return 0
    local truth=$output
    judge with "$@"
    [[ $verdict == pass ]] || return 0
    note=$(paste <(echo "$truth") <(echo "$output") | awk -v half=$((reserve / 2)) -v noise=8 '
        $1 == "shown" {
            for (i = 2; i <= 3; i++) {
                gap = $i - $(i + 3)
                if (!seen++) low = high = gap
                if (gap < low) low = gap
                if (gap > high) high = gap
            }
        }
        END {
            printf "from %d to %d MiB below", low, high
            exit !(seen && low >= -noise && high <= half + noise && high - low <= noise)
        }') || verdict=FAIL
}
