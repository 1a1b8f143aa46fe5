"""Undoes `cuheadroom enable`: the environment's files become what they were before it.

Changes that you have made to them since are kept.
"""

import argparse
import os

from . import activation, preload
from .escapes import printable, say

add_arguments = activation.add_arguments


def main(arguments: argparse.Namespace) -> int:
    prefix = activation.find(arguments.environment)
    name = printable(str(prefix))
    if not activation.switch(prefix, None):
        say(f"cuheadroom was not enabled for {name}.")
        return 0
    say(f"cuheadroom is now disabled for {name}.")
    if any(map(preload.is_ours, preload.entries(os.environ.get("LD_PRELOAD", "")))):
        say("This shell still has the library in LD_PRELOAD. A new shell will not.")
    return 0
