"""Prints the library's path:  LD_PRELOAD=$(cuheadroom path) python train.py

If the path has a space or a colon, which LD_PRELOAD cannot hold, or a character that cannot be
printed, prints a link to it instead.
"""

import argparse
import os
import sys

from . import preload


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def main(arguments: argparse.Namespace) -> int:
    sys.stdout.buffer.write(os.fsencode(preload.library_path(to_print=True)) + b"\n")
    return 0
