"""radevents extract"""

import sys
from argparse import Namespace

from radevents.cli.display import progress_bars
from radevents.lake.home import Home
from radevents.pipeline.direct import extract_files
from radevents.settings import read_settings


def main(options: Namespace) -> int:
    settings = read_settings(Home.at(options.home).settings)
    with progress_bars() as progress:
        counts = extract_files(options.files, options.out, options.institution, settings, progress)
    print(f"Wrote to {options.out}: " + ", ".join(f"{name} ({count:,})" for name, count in counts.items()) + ".")
    if counts["rejects"]:
        print(f"radevents: {options.out / 'rejects.parquet'} says why rows were rejected.", file=sys.stderr)
    return int(counts["rejects"] > 0 and not counts["reports"])
