"""Runs COMMAND with the library added to LD_PRELOAD.

The command replaces this process, so its signals and exit status are its own. Each option sets the
CUHEADROOM_ variable of the same name. A size is like 512M, 1.5GiB, or 10% of the card. A duration
is like 30s, 10m or 1h.

With --need, it first picks a visible card that has that much room, and waits up to --wait for one.
It exits with 75 if none had room in time, and with 69 if none ever could.
"""

from __future__ import annotations

import argparse
import errno
import os
import re
import time
from typing import NoReturn

from . import Error, claim, ctl, inherited, preload
from .escapes import complain
from .terminal import join

# As in a shell.
USAGE_ERROR, CANNOT_RUN, NOT_FOUND = 2, 126, 127

# The library keeps to the copy if the job mistypes the limit.
LIMIT, LIMIT_COPY = "CUHEADROOM_LIMIT", "_CUHEADROOM_LIMIT"
# It counts for less than CUHEADROOM_JOB and a scheduler's id.
JOB_NAME = "_CUHEADROOM_JOB"

NEED = "CUHEADROOM_NEED"

# The settings that do nothing to a job that is only observed.
NOT_IN_A_TRIAL = "RESERVE TOTAL LEND RECLAIM POOL ARENA LIMIT WAIT NEED IDLE"


class SetVariable(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        namespace.variables[self.dest] = self.const or values


def option_for(variable: str) -> str:
    return "--" + variable.partition("_")[2].lower().replace("_", "-")


def options_for(variables: dict[str, str]) -> list[str]:
    """The words that would set these variables."""
    settings = ctl.configuration({}).settings.values()
    switches = {setting.variable for setting in settings if setting.type == "switch"}
    return [option_for(v) + f"={value}" * (v not in switches) for v, value in variables.items()]


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(variables={})
    for setting in ctl.configuration({}).settings.values():
        is_switch = setting.type == "switch"
        facts = "" if is_switch else f" Values: {setting.values}. Default: {setting.default}."
        parser.add_argument(
            option_for(setting.variable),
            action=SetVariable,
            dest=setting.variable,
            nargs=0 if is_switch else None,
            const="1" if is_switch else None,
            metavar=setting.type.upper(),
            help=(setting.help + facts).replace("%", "%%"),
        )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION...] [--] COMMAND [ARGUMENT...]"
    add_settings(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def check_options(variables: dict[str, str]) -> None:
    """Refuses a bad option. A bad variable or line is the library's to report, and stops no job."""
    problems = ctl.configuration(variables).problems if variables else []
    problems = [problem for problem in problems if not problem.line]
    if problems:
        *others, last = (
            message.replace(variable, option_for(variable), 1) if variable else message
            for variable, message, _ in problems
        )
        for line in others:
            complain(line)
        raise Error(last, USAGE_ERROR)


def copy_of_limit(options: dict[str, str]) -> dict[str, str]:
    """The outermost valid limit, so that an option never takes the place of a scheduler's copy."""
    for limit in os.environ.get(LIMIT_COPY), os.environ.get(LIMIT), options.get(LIMIT):
        if limit and ctl.configuration({LIMIT: limit}).settings["LIMIT"].value:
            return {LIMIT_COPY: limit}
    return {}


def configuration_in(environment: dict[str, str]) -> ctl.Configuration:
    """As the job will read them, with the default file if it names none."""
    ours = {name: value for name, value in environment.items() if "CUHEADROOM_" in name}
    others = {ctl.CONFIG: "", "HOME": environment.get("HOME", "")}
    return ctl.configuration({**others, **ours})


def warn_of_void_options(options: dict[str, str], configuration: ctl.Configuration) -> None:
    """They stop nothing, since the job may yet set what they lack before it starts CUDA."""
    settings = configuration.settings
    typed = {name for name, s in settings.items() if s.variable in options and s.value}
    void = [option_for(settings[name].variable) for name in NOT_IN_A_TRIAL.split() if name in typed]
    if void and settings["OBSERVE"].value and "OBSERVE" not in typed:
        origin = configuration.origin(settings["OBSERVE"])
        complain(
            f"{join(void)} will have no effect: the job is only observed, since OBSERVE is set in "
            f"{origin}. To change that, set CUHEADROOM_OBSERVE=0."
        )
    if "STACKS" in typed and not settings["REPORT"].value:
        complain("--stacks needs a report to put the stacks in. Add --report FILE.")


def for_settings_file(
    settings: dict[str, ctl.Setting], environment: dict[str, str]
) -> dict[str, str]:
    """What all the job's processes need to find the same file, and to share a limit from it."""
    path, limit = settings["CONFIG"].value, settings["LIMIT"]
    variables = {}
    if path and not os.path.isabs(path):
        variables[ctl.CONFIG] = os.path.join(os.getcwd(), path)
    # The library names a job as it loads, when it has yet to read the file.
    if (limit.source == "file" or limit.sections) and not environment.get(JOB_NAME):
        variables[JOB_NAME] = f"{os.getpid()}-{time.time_ns():x}"
    return variables


def why_not_found(name: str) -> str:
    if "/" in name and os.path.exists(name):
        return "its interpreter is missing"
    if os.path.isfile(name):
        start = "./" if os.access(name, os.X_OK) else "python " if name.endswith(".py") else "sh "
        return f"not found on PATH. For the file here, write {start}{name}"
    if re.match(r"\w+=", name):
        return "not found. Set a variable before `cuheadroom`, or with `env`."
    if " " in name:
        return "not found. Give the command and its arguments as separate words, with no quotes."
    return "not found"


def execute(command: list[str], environment: dict[str, str]) -> NoReturn:
    inherited.restore_signals()
    name = command[0]
    try:
        try:
            os.execvpe(name, command, environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # As shells and execvp(3) do, take a file with no #! line for a shell script.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command], environment)
    except FileNotFoundError:
        raise Error(f"cannot run {name}: {why_not_found(name)}", NOT_FOUND) from None
    except OSError as error:
        raise Error(f"cannot run {name}: {error.strerror}", CANNOT_RUN) from None


def main(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    check_options(arguments.variables)
    if not command or not command[0]:
        raise Error("run needs a command, as in: cuheadroom run -- python train.py", USAGE_ERROR)

    environment = {**inherited.environment(), **arguments.variables}
    environment.update(copy_of_limit(arguments.variables))
    configuration = configuration_in(environment)
    warn_of_void_options(arguments.variables, configuration)
    settings = configuration.settings
    environment.update(for_settings_file(settings, environment))
    # A command inside a job that has its room needs no more, unless it asks by the option.
    if NEED in arguments.variables or claim.CLAIM not in environment:
        environment.update(claim.claim(command[0], settings, environment))
    environment["LD_PRELOAD"] = preload.with_library(environment.get("LD_PRELOAD", ""))
    execute(command, environment)
