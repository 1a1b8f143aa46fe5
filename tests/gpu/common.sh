# shellcheck shell=bash
# What `make demo` and `make gpu-check` share. They set BUILD, TOOLKIT_LIBRARIES, PYTHON and FORCE.

: "${BUILD:=build}" "${PYTHON:=python3}"
BUILD=$(cd "$BUILD" && pwd)
shim=$BUILD/libcuheadroom.so
probe=$BUILD/gpu/probe

# The verdict must be about the defaults, even where the shim is already on for every job.
unset LD_PRELOAD "${!CUHEADROOM_@}"
export CUHEADROOM_CONFIG=/dev/null

# The dynamic loader takes a list that is split at these.
if [[ $shim == *[\ :]* ]]; then
    echo "LD_PRELOAD cannot name a path with a space or a colon: $shim" >&2
    exit 2
fi

# Prints a library path: the user's own first, then the toolkit, then what pip has installed.
library_path() {
    local wheels
    wheels=$("$PYTHON" -c 'import glob, sys
print(":".join(d for p in filter(None, sys.path) for d in glob.glob(p + "/nvidia/*/lib")))' \
        2>/dev/null) || wheels=
    # An empty entry would mean the current directory.
    sed -E 's/:+/:/g; s/^:|:$//g' <<<"${LD_LIBRARY_PATH:-}:${TOOLKIT_LIBRARIES:-}:$wheels"
}

# Succeeds if card 0 may be filled. Sets `card` to its name, if there is one, and otherwise
# `obstacle` to the reason why not.
card_may_be_filled() {
    local status=0
    card=$("$probe" 2>/dev/null) || status=$?
    # shellcheck disable=SC2034 # For the caller.
    if [[ -z $card ]]; then
        obstacle="no GPU was found ($("$probe" 2>&1))"
    elif ((status == 0)) || [[ ${FORCE:-0} == 1 ]]; then
        return 0
    elif ((status == 3)); then
        obstacle="another process is using the GPU (FORCE=1 fills it anyway)"
    else
        obstacle="NVML cannot tell whether the GPU is in use (FORCE=1 fills it anyway)"
    fi
    return 1
}
