"""Guideline checks, quality measures and rates per radiologist. All texts are model-written."""

import re
from datetime import date, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import radevents
from conftest import Site
from radevents.extractors import EXTRACTORS
from radevents.ingest.signatures import may_be_signed, signer_of

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parent.parent / "docs"
MANUAL = (DOCS / "quality.md").read_text() + (DOCS / "rules.md").read_text()
# exam | age | text | guideline and verdict. A ~ is a line break.
CHECKS = """
CT chest | 60 | Solid 7 mm right upper lobe nodule. Recommend chest CT in 6-12 months. | fleischner concordant
CT chest | 60 | Solid 7 mm right upper lobe nodule. Recommend chest CT in 3 months. | fleischner different
CT chest | 60 | Solid 7 mm right upper lobe nodule. Recommend chest CT in 3-6 months. | fleischner different
CT chest | 60 | Solid 7 mm right upper lobe nodule. Recommend chest radiograph in 6 months. | fleischner different
CT chest | 60 | Solid 7 mm right upper lobe nodule. No follow-up is needed. | fleischner missing
CT guided lung biopsy | 60 | The needle tip lay within the 11 mm right upper lobe nodule. |
CT BX LUNG RT | 60 | Cores were taken from the 11 mm right upper lobe nodule. |
CT | 60 | INDICATION: Nodule.~PROCEDURE: CT-guided lung biopsy.~FINDINGS: 13 mm right lower lobe nodule. |
CT chest | 60 | CT-guided biopsy is recommended for the 12 mm solid lingular nodule. | fleischner concordant
CT chest | 60 | The 9 mm lingular nodule, which was biopsied last month, has grown. | fleischner missing
CT chest for aspiration | 60 | 11 mm solid left lower lobe nodule. | fleischner missing
CT guided fiducial placement | 60 | Solid 15 mm left lower lobe nodule. |
CT abdomen | 60 | 3.1 cm right adrenal mass. Uncomplicated CT-guided biopsy of the right adrenal mass. |
CT guided lung biopsy | 60 | 14 mm right lower lobe nodule. The procedure was aborted. | fleischner missing
CT guided lung biopsy | 60 | The left lower lobe mass was sampled. 10 mm right upper lobe nodule. | fleischner missing
CT guided biopsy | 60 | 4 cm liver mass. Four cores were obtained. 10 mm right lower lobe nodule. | fleischner missing
CT chest pre-ablation pulmonary vein mapping | 60 | Solid 10 mm right lower lobe nodule. | fleischner missing
CT guided liver biopsy | 60 | Solid 11 mm right lower lobe lung nodule. | fleischner missing
CT chest | 60 | Solid 7 mm right upper lobe nodule. 3 cm liver mass; recommend liver MRI. | fleischner missing
CT chest | 60 | 7 mm lung nodule. Recommend CT in 6 months.~ADDENDUM: The CT is cancelled. | fleischner missing
CT chest | 60 | 7 x 3 mm solid left lower lobe nodule. | fleischner concordant
CT chest | 60 | 12 mm solid left lower lobe nodule. Recommend PET/CT. | fleischner concordant
CT chest | 60 | 12 mm solid left lower lobe nodule. Recommend CT in 12 weeks. | fleischner concordant
CT chest | 60 | Multiple solid lung nodules measuring up to 7 mm. Recommend CT in 12 months. | fleischner different
CT chest | 60 | 9 mm part-solid nodule in the lingula. Recommend CT in 3-6 months. | fleischner concordant
CT chest | 60 | 4 mm ground-glass nodule in the lingula. Recommend CT in 12 months. | fleischner unneeded
CT chest | 60 | Tiny right lower lobe nodule. | fleischner concordant
CT chest | 60 | HISTORY: Mother had lung cancer.~FINDINGS: 9 mm lingular nodule. | fleischner missing
CT chest | 60 | HISTORY: Rule out malignancy.~FINDINGS: 9 mm noncalcified lingular nodule. | fleischner missing
CT chest | 60 | Calcified granuloma in the right lung, and a 9 mm lingular nodule. | fleischner missing
CT chest | 60 | The 7 mm lingular nodule is unchanged since July 2025. | fleischner missing
CT chest | 60 | The 7 mm lingular nodule is unchanged since 2021. |
CT chest | 60 | COMPARISON: 3/4/2022~FINDINGS: Stable 7 mm lingular nodule. |
CT chest | 60 | HISTORY: Colon cancer.~FINDINGS: 9 mm lingular nodule. |
CT chest | 60 | 9 mm calcified nodule in the lingula. |
CT chest | 60 | 7 mm perifissural nodule in the right lung. |
CT chest | 60 | Colon cancer on maintenance therapy.~There is a 9 mm lingular nodule. |
CT chest | 60 | Rectal carcinoma.~There is a 9 mm lingular nodule. |
CT chest | 60 | Lingular nodule suspicious for cancer. It measures 9 mm. | fleischner missing
CT CHEST LUNG CA SCREEN | 60 | 9 mm lingular nodule. |
CT chest | 28 | 9 mm lingular nodule. |
CT chest lung cancer screening | 60 | 9 mm lingular nodule. |
XR chest | 60 | 9 mm lingular nodule. |
CT neck | 60 | 18 mm left thyroid nodule. | thyroid missing
CT neck | 60 | 18 mm left thyroid nodule. Recommend thyroid ultrasound. | thyroid concordant
CT neck | 60 | 12 mm left thyroid nodule. Recommend thyroid ultrasound. | thyroid unneeded
CT neck | 30 | 12 mm left thyroid nodule. | thyroid missing
CT neck | | 12 mm left thyroid nodule. | thyroid concordant
CT neck | | 12 mm left thyroid nodule. Recommend thyroid ultrasound. | thyroid concordant
CT neck | 60 | 8 mm left thyroid nodule that invades the strap muscles. | thyroid missing
CT neck | 60 | 8 mm left thyroid nodule without local invasion. | thyroid concordant
US thyroid | 60 | 18 mm left thyroid nodule. |
CT abdomen | 60 | 2.2 cm left adrenal nodule measuring 35 HU. | adrenal missing
CT abdomen | 60 | 2.2 cm left adrenal nodule, possibly an adenoma. | adrenal missing
CT abdomen | 60 | 2.2 cm left adrenal nodule measuring 4 HU. | adrenal concordant
CT abdomen | 60 | 2.2 cm left adrenal nodule, stable for 3 years. | adrenal concordant
CT abdomen | 60 | 2.2 cm left adrenal adenoma. Recommend adrenal CT in 6 months. | adrenal unneeded
CT abdomen | 60 | HISTORY: Melanoma.~FINDINGS: 2.2 cm left adrenal nodule. |
CT abdomen | 70 | 4.1 cm abdominal aortic aneurysm. | aorta missing
US aorta | 70 | The infrarenal aorta is aneurysmal at 3.4 cm. | aorta missing
CT abdomen | 70 | 5.8 cm abdominal aortic aneurysm. Recommend vascular surgery consultation. | aorta concordant
CT abdomen | 70 | Endograft in place. The abdominal aortic aneurysm measures 5 cm. |
CT abdomen | 70 | The abdominal aorta is ectatic at 2.6 cm. |
CT chest | 70 | 4.6 cm ascending aortic aneurysm. |
CT abdomen | 70 | 3.6 cm aortic aneurysm. | aorta missing
"""
# text | the step's days, its rule, and whether it is conditional
TIMES = """
7 mm solid nodule in the lingula. Follow-up per Fleischner guidelines. | 365 guideline False
9 mm part-solid nodule in the lingula. Recommend follow-up CT per Fleischner Society criteria. | 182 guideline False
4 mm solid nodule in the lingula. Recommend follow-up per Fleischner guidelines. | 365 guideline True
4 mm ground-glass nodule in the lingula. Recommend follow-up per Fleischner guidelines. | 365 guideline True
7 mm solid nodule in the lingula. Recommend CT in 1 month, sooner than Fleischner advises. | 30 stated_time False
"""
# text | measure, and whether the report is in its numerator
MEASURES = """
IMPRESSION: 7 mm lung nodule. Recommend CT in 6-12 months per Fleischner. | 364 True
IMPRESSION: 3 mm lung nodule. No follow-up is needed per Fleischner. | 364 True
IMPRESSION: 7 mm lung nodule. Recommend CT in 6-12 months. | 364 False
IMPRESSION: 7 mm lung nodule. Recommend follow-up per Fleischner. | 364 False
Simple 2 cm left renal cyst. No follow-up is needed. | 405 True
Simple 2 cm left renal cyst. | 405 False
6 mm thyroid nodule. Recommend thyroid ultrasound. | 406 True
6 mm thyroid nodule. | 406 False
"""
CHECKS, TIMES, MEASURES = (
    [tuple(cell.strip() for cell in line.split("|")) for line in cases.strip().splitlines()]
    for cases in (CHECKS, TIMES, MEASURES)
)


@pytest.fixture(scope="module")
def cells():
    """Some columns of a table for one case, as words. All cases are read in one batch."""
    cases = [case[:3] for case in CHECKS] + [("CT chest", "60", text) for text, _ in (*TIMES, *MEASURES)]
    reports = [
        {
            "report_id": str(n),
            "exam": exam,
            "age_years": age,
            "text": text.replace("~", "\n"),
            "report_time": "2026-01-05",
        }
        for n, (exam, age, text) in enumerate(cases)
    ]
    tables = {name: table.to_pylist() for name, table in radevents.extract(pa.Table.from_pylist(reports)).items()}
    keys = {cases[int(row["report_id"])]: row["report_key"] for row in tables["reports"]}
    return lambda case, name, *columns: " ".join(
        str(row[column]) for row in tables[name] if row["report_key"] == keys[case] for column in columns
    )


@pytest.mark.parametrize(("exam", "age", "text", "expected"), CHECKS)
def test_verdicts(cells, exam, age, text, expected):
    assert cells((exam, age, text), "guideline_checks", "guideline", "verdict") == expected


@pytest.mark.parametrize(("text", "expected"), TIMES)
def test_a_named_guideline_times_advice_that_has_no_time(cells, text, expected):
    assert cells(("CT chest", "60", text), "advised_steps", "interval_days", "time_rule", "is_conditional") == expected


@pytest.mark.parametrize(("text", "expected"), MEASURES)
def test_measures(cells, text, expected):
    assert cells(("CT chest", "60", text), "measure_cases", "measure", "is_in_numerator") == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Electronically signed by: Ines Calder, MD on 1/5/2026 9:42 PM", "Ines Calder, MD"),
        ("SIGNED 01/05/2026 14:02 BY CALDER, INES MD", "CALDER, INES MD"),
        ("Dictated by: Ray Pell, MD (resident)\nApproved by: Ines Calder, MD", "Ines Calder, MD"),
        ("Reported by Dr I. O'Hara-Bell, Consultant Radiologist", "Dr I. O'Hara-Bell"),
        ("Signed: Ines Calder\n\nADDENDUM: Seen again.\nSigned: Ray Pell, MD", "Ines Calder"),
        ("Consent was signed by Mary Stone.", None),
        ("The outside study was read by Dr. Pell.", None),
        ("Not yet signed by the attending radiologist.", None),
    ],
)
def test_signatures(text, name):
    assert signer_of(f"The lungs are clear.\n{text}") == name
    assert may_be_signed([text]) == [True] or name is None


def report(number, text, radiologist="", day="2026-03-09", exam="CT chest"):
    people = {"patient_id": f"MRN7700{number}", "radiologist": radiologist, "ordering_provider": "Osric Thale"}
    return {
        "report_id": f"R{number}",
        "report_time": f"{day} 13:00",
        "exam": exam,
        "age_years": 60,
        "text": text,
    } | people


CALLED = "Discussed with Dr. Quillfeather by Dr. Vantongeren on 3/9/2026 at 13:20."
FIRST_NIGHT = [
    report(1, f"IMPRESSION: Right pneumothorax. ETT in place. 9 mm lingular nodule. {CALLED}", "Ines Vantongeren, MD"),
    report(2, "IMPRESSION: Acute pulmonary embolism.\nSigned by: VANTONGEREN, INES MD"),
    report(3, "IMPRESSION: 7 mm lung nodule. Recommend CT in 6 months per Fleischner.", "I. Vantongeren", "2025-01-06"),
    report(4, "IMPRESSION: Possible pneumonia. Acute cholecystitis.", "Ray Pellworth"),
    report(5, "IMPRESSION: Left pneumothorax. 9 mm lingular nodule.", "Ray Pellworth"),
]
NEW_TABLES = ("critical_findings", "communications", "devices", "guideline_checks", "measure_cases")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With the manual's own category. The second night corrects R5. Its tests run in order, and the last forgets."""
    site = Site(tmp_path_factory.mktemp("quality"))
    site.configure('[critical]\ncategories = "ours.toml"')
    shipped = (EXTRACTORS["critical"].folder / "categories.toml").read_text()
    (site.home / "ours.toml").write_text(shipped + re.search(r"```toml\n(\[\[categories.*?)```", MANUAL, re.S)[1])
    assert site.run(site.write("first.csv", FIRST_NIGHT), "--date", "2026-03-10") == 0
    corrected = report(5, "IMPRESSION: Normal chest.", "Ines Vantongeren, MD") | {"status": "corrected"}
    assert site.run(site.write("second.csv", [corrected]), "--date", "2026-03-11") == 0
    return site


def test_the_manuals_queries(home):
    phone, nodules, uncalled, minutes, rates, by_modality, measures = map(
        home.sql, re.findall(r"```sql\n(.*?)```", MANUAL, re.S)
    )
    assert [row[:4] for row in phone] == [
        ("Osric Thale", "MRN77002", "R2", "pulmonary_embolism"),
        ("Osric Thale", "MRN77004", "R4", "cholecystitis"),
        ("Osric Thale", "MRN77003", "R3", "overdue: CT"),
    ]
    assert [(row[1], row[2], row[-1]) for row in nodules] == [("R1", 9, False)]
    assert sorted(row[0] for row in uncalled) == ["R2", "R4"]
    assert minutes == [("pneumothorax", 1, 20)]
    assert rates == [
        ("Ines Vantongeren, MD", 4, 0.25, 0.0456, 0.6994, 0, 0.5, 0.5),
        ("Ray Pellworth", 1, 0, 0, 0.7935, 1, None, 0),
    ]
    assert sorted(by_modality) == [("Ines Vantongeren, MD", "CT", 4, 1), ("Ray Pellworth", "CT", 1, 0)]
    assert measures == [("364", 1, 2)]


def test_a_snapshot_has_the_tables_with_no_name_or_true_day(home):
    assert home.command("snapshot", "create", "shared") == 0
    [folder] = {path.parent for path in home.home.rglob("critical_findings.parquet") if "shared" in path.parts}
    tables = {path.stem: duckdb.sql(f"from '{path}'").fetchall() for path in folder.glob("*.parquet")}
    for name in (*NEW_TABLES, "radiologist_stats", "radiologist_names", "radiologist_counts", "quality_measures"):
        assert tables[name], name
        assert not re.search("(?i)quillf|vantong|pellw|thale|MRN7|3/9/2026", str(tables[name])), name
    [(told, exam)] = duckdb.sql(f"select told_time, report_time from '{folder}/communications.parquet'").fetchall()
    assert told - exam == datetime(2026, 3, 9, 13, 20) - datetime(2026, 3, 9, 13) and told.date() != date(2026, 3, 9)
    assert duckdb.sql(f"select reports from '{folder}/radiologist_stats.parquet' order by 1").fetchall() == [(1,), (4,)]


def test_forget_reaches_every_table(home):
    [(key,)] = home.sql("select report_key from reports where report_id = 'R1'")
    assert all(home.sql(f"from {name} where report_key = '{key}'") for name in NEW_TABLES)
    assert home.command("forget", "--institution", "default", "--patient", "MRN77001") == 0
    stored = [path for path in home.home.rglob("*.parquet") if "shared" not in path.parts]
    assert not [path for path in stored if re.search(f"{key}|Quillf", str(duckdb.sql(f"from '{path}'").fetchall()))]
    assert home.sql("select sum(reports), sum(critical_reports) from radiologist_stats") == [(4, 2)]
    assert home.sql("select sum(denominator) from quality_measures") == [(1,)]
