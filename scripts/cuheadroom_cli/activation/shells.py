"""The lines that add the library to LD_PRELOAD at activation, and take it out again.

The variable `note` remembers what was added. Without it the way out does nothing, so a copy that
someone else put there stays, and so does whatever else was added meanwhile.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable
from string import Template
from typing import NamedTuple

from ..layout import LIBRARY_NAME

GONE = "cuheadroom: {} is gone. Run `cuheadroom enable` again, or `cuheadroom disable`."


class Lines(Template):
    delimiter = "@"


class Shell(NamedTuple):
    quote: Callable[[str], str]
    way_in: Lines
    way_out: Lines

    def activation(self, note: str, library: str) -> str:
        gone = self.quote(GONE.format(library))
        return self.way_in.substitute(
            note=note, name=LIBRARY_NAME, library=self.quote(library), gone=gone
        )

    def deactivation(self, note: str) -> str:
        return self.way_out.substitute(note=note)


# For any POSIX shell and for zsh, under `set -eu` too. A sanitizer must stay in front.
SH = Shell(
    shlex.quote,
    Lines("""\
if [ -r @library ]; then
    case "${LD_PRELOAD-}" in
    *@name*) ;;
    *san.so* | *libclang_rt.*) export @note=@library; export LD_PRELOAD="$LD_PRELOAD:$@note" ;;
    *) export @note=@library; export LD_PRELOAD="$@note${LD_PRELOAD:+:$LD_PRELOAD}" ;;
    esac
else
    printf '%s\\n' @gone >&2
fi"""),
    Lines("""\
if [ -n "${@note-}" ]; then
    case "${LD_PRELOAD-}" in
    "$@note") unset LD_PRELOAD ;;
    "$@note"*) LD_PRELOAD="${LD_PRELOAD#"$@note"?}" ;;
    *"$@note"*) LD_PRELOAD="${LD_PRELOAD%%?"$@note"*}${LD_PRELOAD#*"$@note"}" ;;
    esac
    unset @note
fi"""),
)

FISH = Shell(
    lambda text: "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'",
    Lines("""\
if not test -r @library
    printf '%s\\n' @gone >&2
else if not string match -q '*@name*' -- "$LD_PRELOAD"
    set -gx @note @library
    if string match -qr 'san[.]so|libclang_rt[.]' -- "$LD_PRELOAD"
        set -gx LD_PRELOAD "$LD_PRELOAD:$@note"
    else
        set -gx LD_PRELOAD (string join : -- $@note $LD_PRELOAD)
    end
end"""),
    Lines("""\
if set -q @note
    set -l entry (string escape --style=regex -- $@note)
    set -gx LD_PRELOAD (string replace -r -- '[: ]'$entry'|'$entry'[: ]?' '' "$LD_PRELOAD")
    test -n "$LD_PRELOAD"; or set -e LD_PRELOAD
    set -e @note
end"""),
)
