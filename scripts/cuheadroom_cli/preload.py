"""LD_PRELOAD, which the loader splits at spaces and colons and which has no quoting."""

from __future__ import annotations

import contextlib
import os
import re
import zlib

from . import Error, layout

# What the loader would split at, or replace.
UNSAFE = re.compile(r"[ :]|\$\{?(ORIGIN|LIB|PLATFORM)\b")
# These stop the program unless they come first.
SANITIZER = re.compile(r"lib(clang_rt\.)?(hwa|[altm])san\b")


def entries(preload: str) -> list[str]:
    return [entry for entry in re.split("[ :]", preload) if entry]


def is_ours(entry: str) -> bool:
    return os.path.basename(entry) == layout.LIBRARY_NAME


def others(preload: str) -> list[str]:
    return [entry for entry in entries(preload) if not is_ours(entry)]


def with_library(preload: str) -> str:
    """Adds the library in front, since another interposer may not pass calls on as it does.

    A copy that is there already gives up its place instead: two would each keep a reserve.
    """
    library = library_path()
    listed = [library if is_ours(entry) else entry for entry in entries(preload)]
    if library not in listed:
        after_sanitizer = bool(listed and SANITIZER.match(os.path.basename(listed[0])))
        listed.insert(int(after_sanitizer), library)
    return ":".join(dict.fromkeys(listed))


def library_path(to_print: bool = False) -> str:
    """A path to the library that LD_PRELOAD can hold: its own, or else a link in the cache.

    A path `to_print` cannot be escaped, or it would not work, so it must be printable as it is.
    """

    def will_do(path: str) -> bool:
        return not UNSAFE.search(path) and (path.isprintable() or not to_print)

    library = layout.library()
    if will_do(library):
        return library

    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    key = f"{zlib.crc32(os.fsencode(library)):08x}"
    link = os.path.join(cache, "cuheadroom", "links", key, layout.LIBRARY_NAME)
    if os.path.isabs(link) and will_do(link):
        # Many ranks may do this at once, so judge by the outcome alone.
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(link), mode=0o700, exist_ok=True)
            os.symlink(library, link)
        if os.path.realpath(link) == os.path.realpath(library):
            return link
    cause = (
        f"LD_PRELOAD cannot hold {library}, since the loader splits paths at spaces and colons"
        if UNSAFE.search(library)
        else f"{library} has characters that cannot be printed"
    )
    raise Error(
        f"{cause}, and a link to it under {cache} cannot be used. Install elsewhere, "
        "or set XDG_CACHE_HOME to a writable directory with none of those in its path."
    )
