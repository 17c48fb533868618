"""Write release_0_1_0.tar.xz: a small fictional home and snapshot, with decisions and labels.

Run it with release 0.1.0 installed, and a new folder to work in: `python make_fixture.py /srv/fixture`. Beside the home,
expected.json holds every row that the release itself showed. The models' weights are left out for their size: a later
release never runs them, and trains its own from the labels.
"""

import csv
import json
import os
import sys
import tarfile
from pathlib import Path

import radevents
from radevents.cli import main
from radevents.lake.decisions import decide
from radevents.lake.home import Home

REPORTS = [
    ("R1", "001", "2025-01-10", "CT", "CT chest", "IMPRESSION: 7 mm right upper lobe nodule. Recommend chest CT in 6 months."),
    ("R2", "002", "2025-02-03", "CT", "CT abdomen", "IMPRESSION: 3 cm left renal mass. Recommend renal MRI in 1 month."),
    ("R3", "003", "2025-02-20", "CT", "CT neck", "IMPRESSION: 18 mm thyroid nodule. Recommend thyroid ultrasound in 3 months."),
    ("R4", "004", "2025-03-01", "CT", "CT chest", "IMPRESSION: 9 mm left lower lobe nodule. Recommend chest CT in 3 months and 12 months."),
    ("R5", "005", "2025-03-05", "CT", "CT abdomen", "IMPRESSION: 4 cm liver mass. Biopsy is recommended."),
    ("R6", "006", "2025-03-09", "CR", "Chest", "FINDINGS: Likely atelectasis or pneumonia. No effusion."),
    ("R7", "007", "2025-03-11", "CT", "CT chest", "IMPRESSION: 8 mm lung nodule. Recommend chest CT in 6 months."),
    ("R8", "008", "2025-03-12", "CR", "Chest", "FINDINGS: The lungs are clear."),
]  # fmt: skip
LATER = [
    ("R9", "007", "2025-09-15", "CT", "CT chest", "FINDINGS: The 8 mm lung nodule is stable."),
    ("R8", "008", "2025-03-12", "CR", "Chest", "FINDINGS: Small left pleural effusion."),
    ("R10", "010", "no day", "CR", "Chest", "FINDINGS: No pneumothorax."),
]
DECISIONS = {"R1": ["closed"], "R2": ["dismissed"], "R3": ["closed", "reopened"], "R4": ["closed"], "R5": ["closed"]}

folder = Path(sys.argv[1])
folder.mkdir()
os.chdir(folder)
home = Home.at("home")


def command(*arguments):
    return main([*arguments, "--home", "home"])


def write(name, header, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def every_row(path):
    with radevents.connect(path) as connection:
        names = [
            name for (name,) in connection.sql("select view_name from duckdb_views() where not internal").fetchall()
        ]
        return {name: connection.sql(f"from {name} order by all").to_arrow_table().to_pylist() for name in names}


COLUMNS = ["report_id", "patient_id", "report_time", "modality", "exam", "text", "status", "patient_name"]
command("init")
write("home/inbox/north/first.csv", COLUMNS, [(*row, "final", "Quillon Marsh") for row in REPORTS])
command("run", "--date", "2025-04-01")
write("home/inbox/north/second.csv", COLUMNS, [(*row, "corrected", "Quillon Marsh") for row in LATER])
write("home/inbox/south/unreadable.csv", ["a", "b"], [("1", "2")])
for report_id, statuses in DECISIONS.items():
    with radevents.connect("home") as connection:
        query = "select follow_up_key, report_key from follow_ups join reports using (report_key) where report_id = ?"
        keys = connection.execute(f"{query} order by due_date", [report_id]).fetchall()[0]
    for status in statuses:
        decide(home, *keys, status, f"{status} for {report_id}", "ada")
write("pna.csv", ["report_id", "label"], [("R6", "probable"), ("R1", "none")])
write("recommendation.csv", ["report_id", "text", "label"], [("R5", "Biopsy is recommended.", "recommendation")])
write("certainty.csv", ["report_id", "text", "label"], [("R6", "pneumonia", "probably_positive")])
for task in ("pna", "recommendation", "certainty"):
    assert command("labels", "import", f"{task}.csv", "--task", task, "--annotator", "ada") == 0
command("run", "--date", "2026-06-01")
assert command("snapshot", "create", "cohort") == 0

expected = {"home": every_row("home"), "snapshot": every_row("home/snapshots/cohort")}
Path("expected.json").write_text(json.dumps(expected, default=str))


def without_weights(entry):
    is_weight = "/private/models/" in entry.name and entry.isfile() and not entry.name.endswith("card.json")
    return None if is_weight else entry


with tarfile.open(Path(__file__).with_name("release_0_1_0.tar.xz"), "w:xz") as archive:
    for name in ("home", "expected.json"):
        archive.add(name, filter=without_weights)
