"""Where the compiled parts are. They are found from this package, so a tree can be moved."""

from __future__ import annotations

import os

from . import Error

LIBRARY_NAME = "libcuheadroom.so"
CTL_NAME = "cuheadroom-ctl"
PACKAGE = os.path.dirname(os.path.realpath(__file__))

# The directories of the library and of cuheadroom-ctl, from this package.
LAYOUTS = (
    (".", "."),  # pip
    ("../..", ".."),  # make install: PREFIX/lib and PREFIX/lib/cuheadroom
    ("../../build", "../../build"),  # a checkout
)


def _find() -> tuple[str, str]:
    for library_directory, ctl_directory in LAYOUTS:
        paths = (
            os.path.normpath(os.path.join(PACKAGE, library_directory, LIBRARY_NAME)),
            os.path.normpath(os.path.join(PACKAGE, ctl_directory, CTL_NAME)),
        )
        if all(map(os.path.isfile, paths)):
            return paths
    root = os.path.dirname(os.path.dirname(PACKAGE))
    if os.path.isfile(os.path.join(root, "Makefile")):
        raise Error(f"the library is not built yet. Run `make` in {root}.")
    raise Error(
        f"{LIBRARY_NAME} or {CTL_NAME} is missing from the installation at {PACKAGE}. "
        "Install it again."
    )


def library() -> str:
    return _find()[0]


def ctl() -> str:
    return _find()[1]


def module() -> str:
    """The directory of `import cuheadroom`: beside this package, or in a checkout's python/."""
    beside = os.path.join(os.path.dirname(PACKAGE), "cuheadroom")
    in_checkout = os.path.normpath(os.path.join(PACKAGE, "../../python/cuheadroom"))
    return beside if os.path.isdir(beside) else in_checkout
