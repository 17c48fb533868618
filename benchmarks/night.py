"""Time the nightly job on generated reports, through the command.

python benchmarks/night.py [--history 745077] [--baseline OTHER_CHECKOUT]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from corpus import write_corpus

COMMAND = Path(sys.executable).with_name("radevents")
DOCS = Path(__file__).parent.parent / "docs"


def measure(name: str, *command: object) -> list[float]:
    """Print and return seconds, CPU seconds, and the peak memory of all of the command's processes together.

    A step's time is when it began.
    """
    started, peak, before = time.perf_counter(), 0, sum(os.times()[2:4])
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log)
        steps: dict[str, float] = {}
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
                )
            for line in Path(f"/dev/fd/{log.fileno()}").read_text().splitlines():
                steps.setdefault(line, round(time.perf_counter() - started, 1))
            time.sleep(min(0.5, 0.01 + (time.perf_counter() - started) / 50))
    if process.returncode:
        sys.exit(f"{name} failed: {list(steps)[-1:]}")
    seconds = round(time.perf_counter() - started, 2)
    figures = {name: seconds, "cpu_seconds": round(sum(os.times()[2:4]) - before, 1), "peak_mb": peak >> 20}
    print(json.dumps({**figures, **({"steps": steps} if steps else {})}), flush=True)
    return list(figures.values())


def compare(name: str, commands: dict[str, Path], extract: Path, folder: Path, home: str) -> None:
    """Run each command on the same extract, in a home of its own, and give our figures as shares of the baseline's."""
    figures = [
        measure(f"{prefix}{name}", command, "run", extract, "--home", folder / f"{prefix}{home}")
        for prefix, command in commands.items()
    ]
    if len(figures) == 2:
        shares = [round(ours / baseline, 2) for ours, baseline in zip(*figures, strict=True)]
        print(json.dumps(dict(zip((f"{name}_to_baseline", "cpu_seconds", "peak_mb"), shares, strict=True))), flush=True)


def write_corrections(path: Path, history: Path, count: int) -> None:
    """Reports from all over the history, sent again with a sentence more."""
    reports = pq.read_table(history)
    rows = reports.take(list(range(0, len(reports), max(1, len(reports) // count)))).to_pylist()
    corrected = [{**row, "status": "corrected", "text": f"{row['text']} No pneumothorax."} for row in rows]
    pq.write_table(pa.Table.from_pylist(corrected), path)


def main() -> None:
    """Print a line of figures for each run, and for each SQL query of the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, default=200_000)
    parser.add_argument("--night", type=int, default=2_000)
    parser.add_argument("--nights", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder to work in, which is kept")
    parser.add_argument("--baseline", type=Path, help="another checkout, with its own .venv, to time on the same files")
    options = parser.parse_args()
    commands = {"": COMMAND}
    if options.baseline:
        commands["baseline_"] = options.baseline.absolute() / ".venv/bin/radevents"
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        history, night = folder / "history.parquet", folder / "night.parquet"
        write_corpus(history, options.history, seed=0)
        write_corpus(night, options.night, seed=1)
        for prefix, command in commands.items():  # so that no timing includes training or compiling
            arguments = [command, "run", night, "--home", Path(scratch) / f"{prefix}rehearsal"]
            subprocess.run(arguments, check=True, capture_output=True)
        measure("help", COMMAND, "--help")
        compare("night_on_empty_home", commands, night, folder, "empty")
        compare("history", commands, history, folder, "full")
        for number in range(options.nights):
            write_corpus(night, options.night, seed=2 + number)
            compare("night_on_history", commands, night, folder, "full")
        write_corrections(night, history, options.night // 20 + 1)
        compare("night_of_corrections", commands, night, folder, "full")
        for page in sorted(DOCS.glob("*.md")):
            for number, query in enumerate(re.findall(r"```sql\n(.*?)```", page.read_text(), re.S), 1):
                measure(f"{page.stem}_query_{number}", COMMAND, "sql", query, "--home", folder / "full")


if __name__ == "__main__":
    main()
