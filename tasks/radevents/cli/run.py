"""radevents run"""

import os
from argparse import Namespace
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from datetime import date

from radevents.errors import UsageError
from radevents.lake.home import Home
from radevents.pipeline.imports import collector_paused
from radevents.pipeline.workers import second_process

MOST_DEFAULT_WORKERS = 8


def main(options: Namespace) -> int:
    """Run the nightly job, or rehearse it."""
    if options.dry_run:
        from radevents.cli import dry_run

        return dry_run.main(options)
    workers = options.workers or min(os.cpu_count() or 1, MOST_DEFAULT_WORKERS)
    with second_process() if options.is_own_process and workers > 1 else nullcontext() as second:
        return _run(options, workers, second)


def _run(options: Namespace, workers: int, second: Executor | None) -> int:
    with collector_paused():  # imported only now, so that the second process need not wait for it
        from radevents.cli.run_summary import run_and_summarise
        from radevents.pipeline.run import BadSettings

    how = {"institution": options.institution, "day": options.date, "workers": workers, "replay": options.replay}
    home = Home.at(options.home)
    try:
        code = run_and_summarise(home, files=options.files, second=second, **how)
    except Exception as error:
        if isinstance(error, BadSettings) or not isinstance(error, UsageError):  # a wrong call is no failed night
            with suppress(Exception):  # the run's own error says more
                send_outputs(home, failed_day=options.date or date.today())
        raise
    return max(code, send_outputs(home))


def send_outputs(home: Home, failed_day: date | None = None) -> int:
    """Send the digest and copy to Postgres, as far as the settings ask for them. Returns the exit code."""
    from radevents.settings import read_digest_settings, read_settings

    codes = [0]
    if digest := read_digest_settings(home.settings):
        from radevents.cli.digest import digest_after_run

        codes.append(digest_after_run(home, digest, failed_day))
    if postgres := read_settings(home.settings).postgres:
        from radevents.cli.copy import copy_after_run

        codes.append(copy_after_run(home, postgres))
    return max(codes)
