"""radevents extract"""

import sys
from argparse import Namespace

from radevents.cli.display import progress_bars
from radevents.lake.home import Home
from radevents.pipeline.extract_files import extract_files


def main(options: Namespace) -> int:
    """Write the tables of the files named, and say how many rows each has."""
    home, warnings = Home.at(options.home), list[str]()
    with progress_bars() as progress:
        counts = extract_files(options.files, options.out, options.institution, home, progress, warnings.append)
    for warning in warnings:
        print(f"radevents: {warning}", file=sys.stderr)
    print(f"Wrote to {options.out}: " + ", ".join(f"{name} ({count:,})" for name, count in counts.items()) + ".")
    if counts["rejects"]:
        print(f"radevents: {options.out / 'rejects.parquet'} says why rows were rejected.", file=sys.stderr)
    return int(counts["rejects"] > 0 and not counts["reports"])
