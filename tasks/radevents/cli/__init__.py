"""The `radevents` command.

Arguments come in, and text and an exit code go out. `arguments.py` declares every command, and the module of a
command's name has its `main`. That module is imported only when the command runs, so that help is quick.
"""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from radevents.cache import keep_bytecode
from radevents.cli.arguments import build_parser
from radevents.errors import RadeventsError, describe
from radevents.pipeline.imports import collect_rarely, collector_paused


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. An error is shown as one line, with no traceback."""
    options = build_parser().parse_args(arguments)
    options.is_own_process = arguments is None  # else a program has called us, whose settings are its own
    if options.is_own_process:
        keep_bytecode()
        collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # cron's locale may be ASCII
    try:
        with collector_paused():
            command = import_module(f"{__name__}.{options.command}")
        return command.main(options)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        print(f"radevents: {describe(error)}", file=sys.stderr)
        return error.exit_code if isinstance(error, RadeventsError) else 1
