"""Each sentence's role and context, and what the other extractors make of them."""

from collections import defaultdict

import pyarrow as pa
import pytest

import radevents
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.sections.site_files import read_examples, read_headers, read_layout
from radevents.extractors.sections.variants import ReportVariants
from radevents.text.markup import read_markup

FOLDER = EXTRACTORS["sections"].folder
GUIDELINE = """Fleischner Society guidelines for solid nodules:
Under 6 mm: no routine follow-up in low-risk patients.
6 to 8 mm: CT at 6-12 months.
Over 8 mm: consider PET/CT or biopsy."""


def rows(text, table="sentences"):
    return radevents.extract([text])[table].to_pylist()


def present(text):
    return [event["attr"].lower() for event in rows(text, "events") if event["is_present"]]


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("Liver: Cyst. No mass.\nSpleen: Normal.\n\nNo ascites.", ["Liver", "Liver", "Spleen", None]),
        (
            "Kidneys:\nRight: Cyst.\nLeft: Stone.\nBladder: Normal.",
            ["Kidneys", "Kidneys > Right", "Kidneys > Left", "Bladder"],
        ),
        ("RIGHT BREAST\nA cyst.\n\nNo mass.\nLEFT BREAST\nNormal.", ["RIGHT BREAST"] * 3 + ["LEFT BREAST"] * 2),
        ("CHEST:\nLungs: Clear.\nABDOMEN:\nLiver: Cyst.", ["CHEST", "CHEST > Lungs", "ABDOMEN", "ABDOMEN > Liver"]),
        ("L3-L4: Bulge. No stenosis.\nL4-5 - Extrusion.", ["L3-L4", "L3-L4", "L4-5"]),
        ("Right kidney: Stone.\nLeft: Normal.", ["Right kidney", "Left"]),
        ("Right kidney: Stone. Ascites: none.", ["Right kidney", "Ascites"]),
        (
            "Flow:\n  Right: None\n  Left: Normal\nEffusion: None",
            ["Flow", "Flow > Right", "Flow > Left", "Effusion"],
        ),
        ("Thrombus: Absent\nThe liver is cirrhotic.", ["Thrombus", None]),
        ("**Liver:** Cyst.", ["Liver"]),
        ("LARGE PNEUMOTHORAX\nThe heart is normal.", [None, None]),
        ("There is a mass at 2:00 in the breast.", [None]),
        ("FINDINGS:\nLeft kidney: Cyst.\nIMPRESSION: Cyst.", ["Left kidney", None]),
    ],
)
def test_headings(text, headings):
    sentences = rows(text)
    assert [sentence["heading"] for sentence in sentences] == headings
    for sentence in filter(lambda sentence: sentence["heading"], sentences):
        assert sentence["heading"].endswith(text[sentence["heading_start"] : sentence["heading_end"]])


@pytest.mark.parametrize(
    ("text", "answer", "value"),
    [
        ("Free fluid in the pelvis: None", "no", "None"),
        ("Infarct: None identified.", "no", "None identified."),
        ("Pneumothorax: Yes, small", "yes", "Yes, small"),
        ("Pneumothorax:\nAbsent.", "no", "Absent."),
        ("Is there an effusion? No", "no", "No"),
        ("Effusion - equivocal", "uncertain", "equivocal"),
        ("Ascites\tNegative", "no", "Negative"),
        ("NEW LESIONS\nNone.", "no", "None."),
        ("Hydronephrosis: N/A", "empty", "N/A"),
        ("Other findings:", "empty", None),
        ("Pleura: No effusion.", None, "No effusion."),
        ("Nodes: None enlarged.", None, "None enlarged."),
        ("Effusion: [ ] Yes [x] No", "no", "No"),
        ("Effusion: Yes (x) No ( )", "yes", "Yes"),
        ("Effusion:\n\u2610 Yes\n\u2612 No", "no", "No"),
        ("Effusion: [ ] Yes [ ] No", "empty", None),
        ("Emphysema: [ ] None [X] Mild [ ] Severe", None, "Mild"),
        ("Density: [ ] a. Fatty [x] b. Scattered", None, "b. Scattered"),
    ],
)
def test_fields(text, answer, value):
    [field] = rows(text)
    assert (field["role"], field["answer"]) == ("field", answer)
    assert (field["value_start"] and text[field["value_start"] : field["end_char"]]) == value


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("[x] Effusion\n[ ] Pneumothorax", ["effusion"]),
        ("Seen today: [x] Effusion [ ] Pneumothorax [x] Edema", ["effusion", "edema"]),
        ("Complication: [ ] Pneumothorax [x] Hemorrhage [ ] Abscess", ["hemorrhage"]),
        ("Effusion: [ ] Yes [x] No   Edema: [x] Yes [ ] No", ["edema"]),
        ("There is no evidence of\nPage 1 of 2\npneumothorax. Small effusion.", ["effusion"]),
        ("There is no\n\nPatient: LAKE, ANN   MRN: 1234\nPage 2\n\f\nfocal consolidation.", []),
        ("No effusion\nPage 1 of 2\nSmall pneumothorax.", ["pneumothorax"]),
        ("No pneumothorax.\\nSmall effusion.\\.br\\No edema.<br/>Nodule.", ["effusion", "nodule"]),
        ("No effusion is\nseen.", []),
        (f"IMPRESSION: Small effusion.\n\n{GUIDELINE}", ["effusion"]),
        ("Cyst: Left kidney\nSize: 7 mm\nPrior: 5 mm\nLiver: Mass.\nIMPRESSION: Normal.", ["cyst", "mass"]),
        ("Hx: cough\nHeart: Cardiomegaly.", ["cardiomegaly"]),
    ],
)
def test_only_what_is_said_of_the_patient_is_present(text, findings):
    assert [attr for attr in present(text) if attr not in ("complication", "size")] == findings


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("No evidence of:\n1. Bleeding\n2. Infarct\nThere is atrophy.", [(None, None), (0, 1), (0, 2), (None, None)]),
        ("1. Negative for:\n- Bleeding\n- Infarct\n2. Atrophy.", [(None, 0), (0, 1), (0, 2), (None, 3)]),
        ("- No sign of:\n   - bleeding\n- Atrophy.", [(None, 0), (0, 1), (None, 2)]),
        (
            "The following are not seen:\nFracture\nDislocation\nThere is an effusion.",
            [(None, None), (0, 1), (0, 2), (None, None)],
        ),
        (
            "Nodules as follows:\n\nNodule 1:\nSize: 7 mm\nCalcified: No\n\nNodule 2:\nSize: 4 mm\n\nPleura: Clear.",
            [(None, None), (0, 1), (0, 1), (0, 1), (0, 4), (0, 4), (None, None)],
        ),
        ("Hepatic metastases:\n- Segment 2: 2 cm\n- Segment 6: 1 cm", [(None, None), (0, 1), (0, 2)]),
        ("Lung nodules:\nRight upper lobe: 4 mm\nPleura: Clear.", [(None, None), (0, 1), (None, None)]),
        ("Left adrenal nodule\n  Size: 2 cm\n\nRight adrenal: Normal.", [(None, 0), (None, 0), (None, None)]),
        (
            "Lesion | Prior | Current\n--- | --- | ---\nLiver | 20 mm | 14 mm\nLung | 8 mm | 9 mm\nNo ascites.",
            [(None, None), (0, 1), (0, 2), (None, None)],
        ),
        ("Site\t3/4/24\tToday\nRt. Kidney\t2.0 cm\t2.2 cm", [(None, None), (0, 1)]),
    ],
)
def test_lists_and_tables(text, places):
    assert [(sentence["lead_in_no"], sentence["item_no"]) for sentence in rows(text)] == places


def test_a_pasted_guideline_gives_no_advice_and_the_advice_beside_it_stays():
    for gap in ("\n\n", "\n"):
        impression = "IMPRESSION: Solid 7 mm nodule. Per Fleischner, CT in 6-12 months."
        text = f"{impression}{gap}{GUIDELINE}\n\nSigned by Ada Quill, MD"
        assert [s["role"] for s in rows(text)][-4:] == ["reference"] * 3 + ["administrative"]
        assert [advice["text"] for advice in rows(text, "recommendations")] == ["Per Fleischner, CT in 6-12 months."]


def test_a_guideline_branch_under_its_finding_is_advice():
    branches = "In low-risk patients, CT at 3-6 months. In high-risk patients, CT at 3-6 months, then at 18-24 months."
    advice = rows(f"IMPRESSION: Multiple nodules up to 7 mm.\n{branches}", "recommendations")
    assert [row["interval_days"] for row in advice] == [180, 180]


@pytest.fixture(scope="module")
def starter():
    return read_markup(sorted(FOLDER.glob("starter/*.txt")))[::12]


def answers(reports):
    tables = radevents.extract(
        pa.table({"report_id": list(map(str, range(len(reports)))), "text": [r.text for r in reports]})
    )
    said = defaultdict(list)
    for table, column in (("recommendations", "interval_days"), ("assessments", "category")):
        for row in tables[table].to_pylist():
            said[row["report_key"]].append(row[column])
    return [said[key] for key in tables["reports"]["report_key"].to_pylist()]


@pytest.mark.parametrize("kind", ["contracted", "abbreviated", "misspelt", "in_capitals", "wrapped", "as_list"])
def test_the_writing_seldom_changes_the_advice_or_the_categories(starter, kind):
    varied = list(map(getattr(ReportVariants(FOLDER, seed=1), kind), starter))
    assert varied != starter
    changed = [r.origin for r, a, b in zip(starter, answers(starter), answers(varied), strict=True) if a != b]
    assert len(changed) <= 0.06 * len(starter), changed


def test_a_variant_keeps_its_labels_on_their_words(starter):
    chances = dict.fromkeys(["run_on", "wrapped", "as_list", "without_blank_lines"], 1)
    for report, variant in zip(starter, ReportVariants(FOLDER, seed=1).mixed(starter, chances), strict=True):
        before, after = ([r.text[e.start : e.end].lower().split() for e in r.entities] for r in (report, variant))
        assert before == after, report.origin


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_examples, 'refrence = ["a"]', "refrence is none of"),
        (read_examples, 'reference = "a"', "must be a list"),
        (read_examples, "reference = [", "cannot be read"),
        (read_headers, '[headers]\nexam = "exam"', "it lacks"),
        (
            read_layout,
            (FOLDER / "layout.toml").read_text(encoding="utf-8").replace("banner = '''", "banner = '''("),
            "no pattern",
        ),
    ],
    ids=range(5),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, read, content, cause):
    (tmp_path / "ours.toml").write_text(content, encoding="utf-8")
    with pytest.raises(UsageError, match=cause):
        read(tmp_path / "ours.toml")
