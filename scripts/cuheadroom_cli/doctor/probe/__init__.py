"""The doctor's child process, in whichever Python is being checked. It judges nothing.

It imports nothing from outside this package, which `child.ask` loads under the name `probe`.
"""
