"""One row per thing."""

import random
import tomllib
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import radevents
from radevents.extractors import EXTRACTORS, TASKS, reference_tables
from radevents.extractors.findings.selection import Selection
from radevents.extractors.findings.spans import Sieve
from radevents.extractors.store import ModelStore
from radevents.extractors.training_data import EvaluationBatch
from radevents.labels.comparing import chained_pairs
from radevents.text.labels import Label, Link, Mark
from radevents.text.markup import read_markup

FOLDER = EXTRACTORS["findings"].folder
# A report, with its exam before a bar if it has one; some columns; and their values in each row that is present.
CASES = [
    (
        "Stable 12 mm right lower lobe nodule. New 5 mm right upper lobe nodule.",
        "site size_mm change",
        ["right_lower_lobe 12 stable", "right_upper_lobe 5 new"],
    ),
    (
        "FINDINGS: Spiculated 3.2 cm mass in the lingula.\nIMPRESSION: Left upper lobe mass, likely a carcinoma.",
        "concept laterality site size_mm diagnosis diagnosis_certainty",
        ["mass left lingula 32 cancer probably_positive"],
    ),
    ("Left and right renal cysts measure 9 mm and 16 mm respectively.", "laterality size_mm", ["left 9", "right 16"]),
    (
        "Nodules of 7 mm in the lingula and 4 mm in the middle lobe.",
        "site size_mm",
        ["lingula 7", "right_middle_lobe 4"],
    ),
    (
        "CT abdomen|Several liver lesions. The largest is in segment VI and measures 3 cm. Another measures 1 cm.",
        "organ size_mm",
        ["liver 30", "liver 10"],
    ),
    ("The right lung nodule measures 9 mm, previously 6 mm.", "size_mm prior_size_mm change", ["9 6 increased"]),
    ("Lymph nodes:\nStation 7: 14 mm\nStation 4R: 11 mm\n4L 12 mm\nSpleen 12 cm", "size_mm", ["14", "11", "12"]),
    (
        "Calculi:\nRight proximal ureter, 6 mm, 980 HU\nLeft lower pole, 4 mm",
        "laterality size_mm hu",
        ["right 6 980", "left 4 None"],
    ),
    ("Liver lesion abutting a 9 mm cyst, now measuring 25 mm.", "concept size_mm", ["lesion 25", "cyst 9"]),
    ("Liver lesion next to a 19 mm cyst, measuring 12 mm.", "concept size_mm", ["lesion 12", "cyst 19"]),
    ("A 3.4 cm liver mass abutting a cyst, measuring 8 mm.", "concept size_mm", ["mass 34", "cyst 8"]),
    ("Bronchiectasis with a nodule in the lingula, measuring 7 mm.", "size_mm", ["None", "7"]),
    ("Emphysema with a 2 cm nodule, measuring 15 mm on the prior study.", "prior_size_mm", ["None", "15"]),
    ("Hydronephrosis due to a ureteral stone, measuring 7 mm.", "size_mm", ["None", "7"]),
    ("Renal cysts of 9 and 14 mm on the left and right, respectively.", "laterality size_mm", ["left 9", "right 14"]),
    ("CT chest|LUNGS: Clear. Pacemaker is unchanged.", "organ", ["None"]),
    ("XR chest|Feeding tube passes below the diaphragm.", "organ", ["None"]),
    ("CT chest|Thoracotomy and left upper lobectomy.", "organ", ["None", "lung"]),
    ("Renal cysts R/L: 12/18 mm", "laterality size_mm", ["right 12", "left 18"]),
    ("Renal calculi measuring 3/4 mm (L/R).", "laterality size_mm", ["left 3", "right 4"]),
    ("Adrenal nodules R/L: 10/16 mm, previously 9/12 mm.", "size_mm prior_size_mm", ["10 9", "16 12"]),
    ("CT chest|Pacemaker is unchanged. Wall thickening at the anastomosis.", "organ", ["None", "None"]),
    ("CT chest|Right port in place, with a new 9 mm right upper lobe nodule.", "organ", ["None", "lung"]),
    ("CT chest|Surgical clips in the right upper lobe.", "organ", ["lung"]),
    ("Bilateral renal cysts, right/left 2.4/3.1 cm.", "laterality size_mm", ["right 24", "left 31"]),
    ("Right lung nodule, 12/8 mm.", "size_mm mean_size_mm", ["12 10"]),
    ("Thyroid nodules\nLeft inferior 22 x 15 mm\nIsthmus 7 x 5 mm", "size_mm", ["22", "7"]),
    ("Thyroid nodules\nLeft inferior 22 x 15 mm\nIsthmus 3 mm", "size_mm", ["22"]),
    ("Bilateral renal cysts.\nRight 10.2 cm\nLeft 11 cm", "size_mm", ["None"]),
    ("The right lung nodule measures 7 mm, previously 6 mm.", "change", ["stable"]),
    (
        "A 14 x 10 mm left lung nodule with a 5 mm solid component (series 3, image 71).",
        "size_mm mean_size_mm composition solid_size_mm series image",
        ["14 12 part_solid 5 3 71"],
    ),
    (
        "Subcarinal lymph node, 14 mm in short axis, SUVmax 6.1.",
        "site size_mm short_axis_mm suv",
        ["subcarinal_nodes 14 14 6.1"],
    ),
    ("A 2 cm left adrenal nodule of -4 HU.", "organ laterality hu", ["adrenal left -4"]),
    ("Severe 80% stenosis of the proximal LAD.", "site severity percent", ["left_anterior_descending severe 80"]),
    ("CT chest abdomen pelvis|Port is unchanged. Small abscess. New 6 mm nodule.", "organ", ["None", "None", "lung"]),
    ("CT head|Acute right subdural hematoma.", "organ site acuity", ["brain subdural acute"]),
    ("A 2 cm lesion in the left hepatic lobe, LI-RADS 5.", "laterality category_system category", ["None LI-RADS 5"]),
    ("CT chest|A 6 mm nodule projects over the left fifth rib.", "organ", ["lung"]),
    ("CT abdomen|FINDINGS:\nAdrenals: 12 mm nodule on the left.\nKidneys: 2 cm cyst.", "organ", ["adrenal", "kidney"]),
    ("MRI right knee|Small joint effusion.", "site laterality", ["knee right"]),
    (
        "MRI lumbar spine|FINDINGS:\nL3-4: Mild canal stenosis.\nL4-5: Severe canal stenosis.",
        "site severity",
        ["L3-L4 mild", "L4-L5 severe"],
    ),
    (
        "US thyroid|FINDINGS:\nNodule 1:\nLocation: Left lobe\nSize: 1.8 x 1.1 cm\nComposition: Solid\n"
        "Nodule 2:\nLocation: Right lobe\nSize: 6 mm\nComposition: Cystic",
        "list_no laterality size_mm composition",
        ["1 left 18 solid", "2 right 6 cystic"],
    ),
    (
        "CT chest|FINDINGS: Bronchiectasis.\nSolid nodules as follows:\n1. Lingula, 5 mm\n2. Left lower lobe, 8 mm",
        "concept size_mm composition",
        ["bronchiectasis None None", "nodule 5 solid", "nodule 8 solid"],
    ),
    (
        "CT abdomen|FINDINGS:\nLesion | Prior | Current\nLiver segment 2 | 30 mm | 21 mm\nLeft adrenal | 12 mm | 13 mm",
        "organ size_mm prior_size_mm change",
        ["liver 21 30 decreased", "adrenal 13 12 stable"],
    ),
    (
        "FINDINGS: 6 mm right upper lobe nodule.\nADDENDUM: The nodule measures 16 mm, not 6 mm.",
        "laterality size_mm",
        ["right 16"],
    ),
    (
        "FINDINGS: 6 mm right upper lobe nodule.\nADDENDUM: The nodule is on the left, not the right.",
        "laterality site size_mm",
        ["left left_upper_lobe 6"],
    ),
    (
        "FINDINGS: 6 mm right upper lobe nodule.\nADDENDUM: There is also a 9 mm nodule in the right upper lobe.",
        "size_mm",
        ["6", "9"],
    ),
    (
        "FINDINGS: Small left effusion. Large right effusion.\nIMPRESSION: Bilateral effusions.",
        "laterality",
        ["left", "right"],
    ),
    (
        "FINDINGS: 6 mm left lung nodule.\nADDENDUM: Correction: the size should read 16 mm.",
        "laterality size_mm",
        ["left 16"],
    ),
    ('FINDINGS: 3 cm left renal mass.\nADDENDUM: "Left" should read "right".', "laterality size_mm", ["right 30"]),
    (
        "FINDINGS:\nLung nodules:\nRight upper lobe: 4 mm\nLeft lower lobe: 6 mm\nHeart: Normal.",
        "concept site size_mm",
        ["nodule right_upper_lobe 4", "nodule left_lower_lobe 6"],
    ),
    (
        "The ascending aorta measures 3.4 cm. The abdominal aorta measures 3.6 cm.",
        "site size_mm",
        ["abdominal_aorta 36"],
    ),
    (
        "FINDINGS: Adrenal nodules, 1 cm on the right and 2 cm on the left.\nIMPRESSION: Bilateral adrenal adenomas.",
        "laterality size_mm diagnosis",
        ["right 10 adenoma", "left 20 adenoma"],
    ),
    ("US abdomen|The liver is normal. The spleen measures 10 cm. The common bile duct is 4 mm.", "concept", []),
    ("The previously seen 5 mm left lung nodule has resolved.", "concept", []),
]


def extract(reports):
    exams, texts = zip(*(r.split("|", 1) if "|" in r.split("\n")[0] else (None, r) for r in reports), strict=True)
    ids = list(map(str, range(len(texts))))
    tables = radevents.extract(pa.table({"report_id": ids, "exam": pa.array(exams, pa.string()), "text": texts}))
    keys, rows = (
        tables["reports"]["report_key"].to_pylist(),
        {name: table.to_pylist() for name, table in tables.items()},
    )
    return [{name: [r for r in rows[name] if r.get("report_key", key) == key] for name in rows} for key in keys]


@cache
def extracted():
    return dict(zip([case[0] for case in CASES], extract([case[0] for case in CASES]), strict=True))


def shown(rows, columns):
    return [
        " ".join(f"{row[c]:g}" if isinstance(row[c], float) else str(row[c]) for c in columns.split())
        for row in rows
        if row["is_present"]
    ]


@pytest.mark.parametrize(("report", "columns", "expected"), CASES)
def test_each_finding_has_one_row(report, columns, expected):
    assert shown(extracted()[report]["findings"], columns) == expected


def test_every_row_leads_to_its_evidence_and_its_anatomy():
    for report, tables in extracted().items():
        keys = {row["finding_key"] for row in tables["findings"]}
        assert {event["finding_key"] for event in tables["events"]} - {None} <= keys, report
        assert {row["finding_key"] for row in tables["report_findings"]} <= keys, report
        assert len(keys) == len(tables["findings"]), report
        for row in tables["findings"]:
            assert any(sentence["sentence_no"] == row["sentence_no"] for sentence in tables["sentences"]), report
            holders = {a["part_of"] for a in tables["anatomy"] if a["site"] == (row["site"] or row["organ"])}
            assert row["organ"] in holders or row["organ"] is None, report
    both = extracted()[CASES[1][0]]
    assert [e["attr"] for e in both["events"] if e["finding_key"]] == ["mass", "mass", "carcinoma"]


def test_report_findings_shows_one_finding_and_counts_its_diagnoses():
    two, explained = extract([CASES[0][0], "Left basal opacity, likely atelectasis or pneumonia."])
    assert shown(two["report_findings"], "size_mm change") == ["5 new"]
    assert shown(explained["findings"], "concept") == ["opacity"]
    assert shown(explained["report_findings"], "concept laterality") == [
        "opacity left",
        "atelectasis left",
        "pneumonia left",
    ]


def test_no_row_mixes_two_lesions():
    draw, reports, expected = random.Random(0), [], []
    lobes = ["right upper lobe", "right middle lobe", "right lower lobe", "left upper lobe", "left lower lobe"]
    forms = ["{c} {s} mm nodule in the {l}.", "{c} {l} nodule measuring {s} mm.", "{c} {l} nodule. It measures {s} mm."]
    for count in [*[2, 3, 4] * 10, 500]:
        sizes = draw.sample(range(3, 40), count) if count < 30 else [3 + n / 10 for n in range(count)]
        lesions = [(draw.choice(["New", "Stable"]), size, draw.choice(lobes)) for size in sizes]
        findings = " ".join(draw.choice(forms).format(c=c, s=f"{s:g}", l=lobe) for c, s, lobe in lesions)
        reports.append(f"FINDINGS: {findings}\nIMPRESSION: {lesions[0][1]:g} mm {lesions[0][2]} nodule.")
        expected.append([f"{change.lower()} {size:g} {lobe.replace(' ', '_')}" for change, size, lobe in lesions])
    assert [shown(tables["findings"], "change size_mm site") for tables in extract(reports)] == expected


def test_skipping_sentences_and_searches_changes_no_row(monkeypatch):
    """The reports are runs of lines from many layouts, so that lists, fields and addenda follow all sorts of text."""
    starter = read_markup(sorted((EXTRACTORS["sections"].folder / "starter").glob("*.txt")))
    draw = random.Random(0)
    sources = [[case[0].splitlines() for case in CASES], [r.text.splitlines() for r in starter if " mm" in r.text]]

    def run_of_lines():
        lines = draw.choice(draw.choice(sources))
        return "\n".join(line[:300] for line in lines[draw.randrange(len(lines)) :][:6])

    reports = ["\n".join(["FINDINGS:", *(run_of_lines() for _ in range(3))]) for _ in range(300)]
    selective, choose = radevents.extract(reports), Selection.__init__

    def choose_all(selection, *arguments):
        choose(selection, *arguments)
        selection.is_read = selection.is_detailed

    monkeypatch.setattr(Selection, "__init__", choose_all)
    monkeypatch.setattr(Sieve, "passes", lambda _, spans: np.ones(len(spans.starts), bool))
    thorough = radevents.extract(reports)
    assert thorough["findings"]["size_mm"].null_count < len(thorough["findings"]) - 200
    for name in ("findings", "report_findings", "events"):
        assert selective[name].to_pylist() == thorough[name].to_pylist()


def test_the_data_files_name_only_concepts_and_places_that_exist():
    anatomy, lexicon = (tomllib.loads((FOLDER / name).read_text()) for name in ("anatomy.toml", "lexicon.toml"))
    concepts = tomllib.loads((EXTRACTORS["events"].folder / "concepts.toml").read_text())["concepts"]
    listed = [*anatomy["always_in"].values(), *lexicon["concepts"].values(), *lexicon["kinds"].values()]
    assert {concept for line in listed for concept in line.split()} <= set(concepts)
    places = [*anatomy["always_in"], *anatomy["regions"].values(), *anatomy["organs"].pop("neighbours")]
    assert {place for line in [*places, *anatomy["organs"].values()] for place in line.split()} <= set(anatomy["sites"])
    assert sum("in" not in site for site in anatomy["sites"].values()) < 63  # a set of organs is one 64-bit number
    in_lumbar_spine = {
        row["site"] for row in reference_tables()["anatomy"].to_pylist() if row["part_of"] == "lumbar_spine"
    }
    assert {"lumbar_spine", "L1", "L4-L5", "L5-S1"} <= in_lumbar_spine
    assert "T11-T12" not in in_lumbar_spine


def test_a_site_can_teach_which_mentions_are_one_finding(tmp_path):
    """Here a second look at a cyst is dictated with "also", which the starter labels take for another cyst."""
    task, labels = TASKS["findings"], []
    for number, organ in enumerate(["liver", "spleen", "pancreas", "prostate"] * 3):
        text = f"FINDINGS: There is a cyst in the {organ}. Also a cyst in the {organ} on view {number}."
        report = {"report_key": str(number), "text": text, "language": "en", "report_type": "radiology"}
        marks = [Mark(at, at + 4, "Finding") for at in (text.index("cyst"), text.rindex("cyst"))]
        labels.append(Label(task.name, report, 0, len(text), marks=marks, links=[Link("Same", 0, 1)], id=str(number)))
    store = ModelStore(tmp_path)

    def predicted(taught):
        models = store.load_all(store.site_models({}, {task: taught}))
        items = EvaluationBatch(labels[-1:], [models[name] for name in EXTRACTORS["findings"].needs])
        return chained_pairs(models["findings"].predict(task, items)[0])

    assert predicted([]) == {}
    assert predicted(labels[:-1]) == chained_pairs(labels[-1]) != {}
