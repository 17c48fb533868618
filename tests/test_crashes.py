"""Real processes that are killed, run out of disk, or start at once."""

import multiprocessing
import os
import resource
import shutil
import signal
import sys

import pytest

from conftest import Site
from radevents.cli import main
from radevents.pipeline import publish
from radevents.pipeline.steps import STEPS, Step

# Children are forked from a process that has the slow imports done, and no threads.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["dbt.cli.main", "great_expectations", "radevents.api", "numba", "test_crashes"])


def night(home, killed_after=None, largest_file=None):
    execute, write_manifest = Step.execute, publish.write_manifest

    def die_if(name):
        if name == killed_after:
            os.kill(os.getpid(), signal.SIGKILL)

    Step.execute = lambda step, *rest: (execute(step, *rest), die_if(step.name))
    publish.write_manifest = lambda *arguments: (write_manifest(*arguments), die_if("commit"))
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.exit(main(["run", "--date", "2026-06-01", "--home", str(home)]))


def exit_codes(*calls):
    processes = [CONTEXT.Process(target=night, args=call) for call in calls]
    for process in processes:
        process.start()
    return [process.join() or process.exitcode for process in processes]


@pytest.mark.slow
def test_whatever_stops_a_run_the_warehouse_stays_whole_and_the_next_finishes(site, tmp_path):
    site.write("home/inbox/a.csv", [{"report_id": n, "text": "Nodule. Recommend CT."} for n in range(3)])
    assert site.run("--date", "2026-05-31") == 0
    before = site.tables()
    site.write("home/inbox/b.csv", [{"report_id": n, "text": f"Mass {n}. Recommend MRI."} for n in range(2, 5)])
    twice = Site(tmp_path / "twice")
    shutil.copytree(site.home, twice.home)

    assert exit_codes((site.home, None, 20_000)) == [1]
    assert site.tables() == before
    # A kill at one step leaves all that the steps before it leave, and the early steps write only in the run's folder.
    for step in [step.name for step in STEPS if step.name in ("ingest", "extract", "compact")]:
        assert exit_codes((site.home, step)) == [-signal.SIGKILL]
        assert site.tables() == before
    assert exit_codes((site.home, "commit")) == [-signal.SIGKILL]
    assert site.tables() == before
    assert site.run("--date", "2026-06-01") == 0

    assert exit_codes((twice.home,), (twice.home,)) == [0, 0]
    assert site.tables() == twice.tables() != before
    assert twice.sql("select sum(rows_loaded), count(*) from runs") == [(6, 3)]
