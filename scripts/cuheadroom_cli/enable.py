"""Turns cuheadroom on for a venv or a conda environment, from its next activation.

Activating it then adds the library to LD_PRELOAD, and deactivating it takes the library out again.
This works in bash, zsh, sh and fish. `cuheadroom disable` undoes it.
"""

import argparse

from . import activation, preload
from .escapes import printable, say

add_arguments = activation.add_arguments


def main(arguments: argparse.Namespace) -> int:
    prefix = activation.find(arguments.environment)
    changed = activation.switch(prefix, preload.library_path(to_print=True))
    say(
        f"cuheadroom is {'now' if changed else 'already'} enabled for {printable(str(prefix))}.\n"
        "It takes effect the next time that you activate the environment."
    )
    return 0
