"""radevents forget"""

import sys
from argparse import Namespace

from radevents.cli.display import progress_bars
from radevents.errors import RadeventsError
from radevents.lake.home import Home
from radevents.outputs.attempts import POSTGRES, last_attempt
from radevents.pipeline import erase
from radevents.pipeline.nightly import run_nightly
from radevents.settings import read_settings


def main(options: Namespace) -> int:
    """Erase the patient, and say which files outside the home's tables still hold them."""
    home = Home.at(options.home)
    home.require()
    erased: dict[str, list[str]] = {}
    with progress_bars() as progress:
        summary = run_nightly(
            home,
            reads_inbox=False,
            progress=progress,
            first=lambda: erased.update(erase.request(home, options.institution, options.patient.strip())),
        )
    if summary.status == "failed":
        print(f"radevents: the next run will finish the erasure. {summary.message}", file=sys.stderr)
        return 1
    count, code = len(erased["report_keys"]), _erase_from_postgres(home)
    if not count and not erased["source_files"]:
        raise RadeventsError(
            "no row has that institution and patient id, so none was erased: check both. Later ones are kept out."
        )
    print(f"Erased {count:,} reports.")
    print("The patient will be kept out if a feed sends them again.")
    left = {
        "source files, which are yours": erased["source_files"],
        "snapshots, which never change": sorted(path.name for path in home.snapshots.glob("[!.]*")) * bool(count),
    }
    for kind, names in left.items():
        if names:
            print(f"Not cleaned ({kind}): {', '.join(names)}")
    print(
        "Models that had learned from their labels were trained again. Copies of models, and exports, are not cleaned."
    )
    return code


def _erase_from_postgres(home: Home) -> int:
    if not (settings := read_settings(home.settings).postgres):
        if last_attempt(home, POSTGRES).succeeded_at:
            print("Not cleaned: the tables that were copied to Postgres, since the settings no longer name it.")
        return 0
    from radevents.cli.copy import copy_after_run

    warning = "Postgres still holds the patient, until `radevents copy` or a run succeeds."
    return copy_after_run(home, settings, if_unchanged=warning)
