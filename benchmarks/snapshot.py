"""Time a de-identified snapshot: python benchmarks/snapshot.py"""

import argparse
import tempfile
from pathlib import Path

from corpus import write_corpus
from night import COMMAND, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as scratch:
        extract, home = Path(scratch) / "reports.parquet", Path(scratch) / "home"
        write_corpus(extract, parser.parse_args().reports)
        measure("run", COMMAND, "run", extract, "--home", home)
        measure("snapshot", COMMAND, "snapshot", "create", "timed", "--home", home)


if __name__ == "__main__":
    main()
