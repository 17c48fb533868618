import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import radevents
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.events.gold import as_forest
from radevents.extractors.events.tuples import TYPE_NAMES, walk
from radevents.text.trees import parse_tree, read_trees

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]


def rows(text, table="events", **columns):
    return radevents.extract(pa.Table.from_pylist([{"report_id": "1", "text": text, **columns}]))[table].to_pylist()


def pick(found, columns):
    return [tuple(row[column] for column in columns.split()) for row in found]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["report_id"])
def test_cases(case):
    def at(word):
        start, end = re.search(rf"\b{word}\b", case["text"]).span()
        return [e for e in rows(case["text"]) if e["attr"] and e["attr_start"] <= start and end <= e["attr_end"]]

    assert all(any(e["is_present"] for e in at(word)) for word in case["present"])
    assert not any(e["is_present"] for word in case["not_present"] for e in at(word))
    assert {word: at(word)[0]["size_mm"] for word in case.get("size_mm", {})} == case.get("size_mm", {})
    if "recommendations" in case:
        assert len(rows(case["text"], "recommendations")) == case["recommendations"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Dense streaky consolidation at the left base has clearly decreased from Monday.",
            [("clearly decreased", None, "consolidation", "Dense streaky", "left base", "from Monday")],
        ),
        (
            "New lingular density could be scar or tumor.",
            [
                ("New", None, "density", None, "lingular", None),
                (None, "could be", "scar", None, None, None),
                (None, "could be", "tumor", None, None, None),
            ],
        ),
        ("No change in mild edema.", [("No change", None, "edema", "mild", None, None)]),
        ("The lungs are clear.", [(None, None, None, "clear", "lungs", None)]),
        ("Basilar edema/pneumonia.", [(None, None, word, None, "Basilar", None) for word in ("edema", "pneumonia")]),
    ],
)
def test_tuples(text, expected):
    assert pick(rows(text), "cos dhead attr val loc ref") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No change in the effusion.", ("pleural_effusion", "certainly_positive", "stable", True)),
        ("The effusion has resolved.", ("pleural_effusion", "certainly_negative", "resolved", False)),
        ("The effusion has not resolved.", ("pleural_effusion", "certainly_positive", "stable", True)),
        ("Partial resolution of pneumonia.", ("pneumonia", "certainly_positive", "decreased", True)),
        ("Near-complete resolution of the pneumothorax.", ("pneumothorax", "certainly_positive", "decreased", True)),
        ("This is not suggestive of pneumonia.", ("pneumonia", "probably_negative", None, False)),
        ("No evidence of the following:\n- ascites", ("ascites", "certainly_negative", None, False)),
        ("A nodule that was not seen on the prior exam.", ("nodule", "certainly_positive", "new", True)),
        ("Increased size of the right pneumothorax.", ("pneumothorax", "certainly_positive", "increased", True)),
        ("No new nodules.", ("nodule", "certainly_negative", "new", False)),
        ("The heart is enlarged.", ("cardiomegaly", "certainly_positive", None, True)),
        ("The heart is not enlarged.", ("cardiomegaly", "certainly_negative", None, False)),
        ("Heart size is mildly enlarged.", ("cardiomegaly", "certainly_positive", None, True)),
        ("Worsened pulmonary oedema.", ("edema", "certainly_positive", "increased", True)),
        ("Small knee effusion.", ("joint_effusion", "certainly_positive", None, True)),
        ("No definite pneumothorax.", ("pneumothorax", "probably_negative", None, False)),
        ("Pneumonia is less likely.", ("pneumonia", "possibly_negative", None, False)),
        ("Pneumonia cannot be excluded.", ("pneumonia", "possibly_positive", None, True)),
        ("History of pneumonia.", ("pneumonia", "certainly_positive", None, False)),
    ],
)
def test_what_an_analyst_gets(text, expected):
    assert pick(rows(text), "concept certainty change is_present") == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A 1.2 x 0.8 cm left renal cyst and a 4 mm right renal stone.", [("left", 12), ("right", 4)]),
        ("The right lung nodule has grown from 5 mm to 8 mm.", [("right", 8)]),
        ("Previously described 8 mm nodule is unchanged.", [(None, 8)]),
        ("Bibasilar atelectasis.", [("bilateral", None)]),
        ("Left ventricular hypertrophy.", [(None, None)]),
        ("The tube ends 4 cm above the carina.", [(None, None)]),
    ],
)
def test_side_and_size(text, expected):
    assert pick(rows(text), "laterality size_mm") == expected


# A text, a word of its finding, and what the finding's row must hold. None stands for no row.
WORDINGS = [
    ("Two paternal aunts with lymphoma.", "lymphoma", {"experiencer": "other"}),
    ("Carcinoma in his grandmother.", "Carcinoma", {"experiencer": "other"}),
    ("Her twin has a meningioma.", "meningioma", {"experiencer": "other"}),
    ("The other rider has a wrist fracture.", "fracture", {"experiencer": "other"}),
    ("His wife was informed of the pneumothorax.", "pneumothorax", {"is_present": True}),
    ("The lateral masses are well aligned.", "masses", None),
    ("He is in the consolidation phase of treatment.", "consolidation", None),
    ("Small (?) basal effusion.", "effusion", {"certainty": "possibly_positive"}),
    ("Effusion? Yes, small.", "Effusion", {"certainty": "certainly_positive"}),
    ("Colitis with or without abscess.", "abscess", {"certainty": "possibly_positive"}),
    ("The kidney is not well seen owing to ascites.", "ascites", {"is_present": True}),
    ("The tube has not reduced the effusion.", "effusion", {"is_present": True}),
    ("The needle does not reach the abscess.", "abscess", {"is_present": True}),
    ("No bowel enters the hernia.", "hernia", {"is_present": True}),
    ("The ascites has not gone away.", "ascites", {"is_present": True}),
    ("No injury with the exception of a rib fracture.", "fracture", {"is_present": True}),
    ("No int. carotid a. stenosis.", "stenosis", {"certainty": "certainly_negative"}),
    ("No post. tibial v. thrombus.", "thrombus", {"certainty": "certainly_negative"}),
    ("Cyst (ser. 2, im. no. 6) measures 8 mm.", "Cyst", {"is_present": True, "size_mm": 8}),
    ("Probabel abcess.", "abcess", {"certainty": "probably_positive", "concept": "abscess"}),
    ("Right lower lobe neumonia.", "neumonia", {"concept": "pneumonia"}),
    ("Effusion .................... none", "Effusion", {"certainty": "certainly_negative"}),
    ("Hemorrhage: [None.]\nEdema: [Mild.]", "Hemorrhage", {"certainty": "certainly_negative"}),
    ("Ascites: _x_ yes  __ no", "Ascites", {"is_present": True}),
    ("Ascites: __ yes  _x_ no", "Ascites", {"is_present": False}),
    ("Compared to ___ there is an effusion, as on ___.", "effusion", {"is_present": True}),
    ("Stenosis: 0%", "Stenosis", {"is_present": False}),
    ("Distance from mass to skin: 0 mm", "mass", {"is_present": True}),
    ("Pertinent negatives:\n- ascites\n- hernia", "hernia", {"certainty": "certainly_negative"}),
    ("Risks explained to the patient:\n- hematoma\n- abscess", "abscess", {"temporality": "hypothetical"}),
    ("DVT of the RUE.", "DVT", {"laterality": "right"}),
    ("RIGHT KIDNEY:\n- 9 mm cyst", "cyst", {"laterality": "right"}),
    ("A two-and-a-half centimeter cyst.", "cyst", {"size_mm": 25}),
    ("A twenty-two millimeter nodule.", "nodule", {"size_mm": 22}),
    ("A half-centimeter nodule.", "nodule", {"size_mm": 5}),
    ("The mass and the cyst are 31 and 8 mm respectively.", "mass", {"size_mm": 31}),
]


@pytest.mark.parametrize(("text", "word", "expected"), WORDINGS)
def test_wordings_that_mislead(text, word, expected):
    events = [event for event in rows(text) if word in (event["attr"] or "")]
    assert [{name: event[name] for name in expected or ()} for event in events] == [expected] * bool(expected)


def test_a_category_is_not_taken_for_the_next_number_of_a_list():
    assert pick(rows("IMPRESSION: 1. Benign, BI-RADS 2. Routine screening.", "assessments"), "category") == [("2",)]


def test_assess_finds_its_spans_after_a_text_with_unticked_options():
    texts = ["Edema: [ ] Yes, and severe [x] No", "No fever, but a cough."]
    certainties = radevents.assess(texts, [0, 3], [5, 8])["certainty"].to_pylist()
    assert certainties == ["certainly_negative"] * 2


def test_entities_form_a_tree_with_named_arcs():
    assert pick(rows("No new nodule or mass.", "entities"), "text head_no relation attribute") == [
        ("No", None, None, None),
        ("new", 0, "Negate", "New"),
        ("nodule", 3, "Alternate", None),
        ("or", 1, "State", None),
        ("mass", 3, "Alternate", None),
    ]


def test_a_finding_is_counted_once_for_each_side():
    text = """INDICATION: Pneumonia.
        FINDINGS: New 6 mm left lung nodule. Small left pleural effusion. No right pleural effusion.
        IMPRESSION: Lung nodule. Left pleural effusion."""
    assert sorted(pick(rows(text, "report_findings"), "concept laterality is_present change size_mm")) == [
        ("nodule", "left", True, "new", 6),
        ("pleural_effusion", "left", True, None, None),
        ("pleural_effusion", "right", False, None, None),
    ]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("FINDINGS: Right pneumothorax.\nADDENDUM: There is no pneumothorax.", "en", [(False, None, None)]),
        ("INDICATION: Known lung nodule.\nFINDINGS: The nodule has resolved.", "en", [(False, "resolved", None)]),
        ("Stable right upper lobe nodule. Enlarging right lower lobe nodule.", "en", [(True, "increased", None)]),
        ("The kidney measures 11 cm and contains a 4 mm stone.", "en", [(True, None, 4)]),
        ("Frågeställning: Pneumoni?\nBedömning: Ingen pneumoni.", "sv", [(False, None, None)]),
        ("Ingen progress av metastaserna.", "sv", [(True, "stable", None)]),
        ("Cystan har minskat från 30 mm till 10 mm.", "sv", [(True, "decreased", 10)]),
    ],
)
def test_what_a_report_says_in_the_end(text, language, expected):
    assert pick(rows(text, "report_findings", language=language), "is_present change size_mm") == expected


def test_sentences_are_certain_or_not_whatever_their_polarity():
    text = "No effusion. Possible pneumonia. No definite fracture. Unchanged since May 2020."
    assert [s["is_uncertain"] for s in rows(text, "sentences")] == [False, True, True, False]
    assert pick(rows(text, "sentence_cues"), "kind text") == [
        ("negation", "No"),
        ("speculation", "Possible"),
        ("speculation", "No definite"),
    ]


def test_swedish_reports_get_mentions_and_no_english_model():
    text = "Ingen pleuravätska. Troligen höftfraktur på vänster sida. Nytillkommen rundhärd, 1,5 cm. No edema."
    assert pick(rows(text, language="sv"), "attr certainty laterality size_mm change") == [
        ("pleuravätska", "certainly_negative", None, None, None),
        ("höftfraktur", "probably_positive", "left", None, None),
        ("rundhärd", "certainly_positive", None, 15, "new"),
    ]


@pytest.mark.parametrize(
    ("language", "marked", "expected"),
    [
        ("en", "She denies cough or [fever] but has pain.", ("certainly_negative", "current", "patient", "denies")),
        ("en", "She denies cough or fever but has [pain].", ("certainly_positive", "current", "patient", None)),
        ("en", "Her sister has [asthma].", ("certainly_positive", "current", "other", None)),
        ("en", "[Wheezing] on exposure to dust.", ("certainly_positive", "current", "patient", None)),
        ("en", "Return if there is [bleeding].", ("certainly_positive", "hypothetical", "patient", None)),
        ("en", "History of [gout].", ("certainly_positive", "historical", "patient", None)),
        ("en", "PAST MEDICAL HISTORY: Asthma. [Gout].", ("certainly_positive", "historical", "patient", None)),
        ("en", "Medical history includes asthma and [gout].", ("certainly_positive", "historical", "patient", None)),
        ("en", "FAMILY HISTORY: [Gout].", ("certainly_positive", "historical", "other", None)),
        ("en", "FAMILY HISTORY: Gout.\nIMPRESSION: [Gout].", ("certainly_positive", "current", "patient", None)),
        ("en", "CLINICAL HISTORY: [Gout].", ("certainly_positive", "current", "patient", None)),
        ("sv", "[Pneumoni] kan ej uteslutas.", ("possibly_positive", "current", "patient", "kan ej uteslutas")),
        ("sv", "Inga säkra [frakturer].", ("probably_negative", "current", "patient", "Inga säkra")),
    ],
)
def test_assess(language, marked, expected):
    text = marked.replace("[", "").replace("]", "")
    [row] = radevents.assess([text], [marked.index("[")], [marked.index("]") - 1], language).to_pylist()
    assert tuple(row.values()) == expected


@pytest.mark.parametrize(
    "arguments", [(["a"], [0], [2]), (["a"], [1], [1]), (["a"], [0, 0], [1]), (["a"], [0], [1], "de")]
)
def test_assess_refuses_a_wrong_call(arguments):
    with pytest.raises(UsageError):
        radevents.assess(*arguments)


def test_every_starter_tree_fits_the_schema():
    files = EXTRACTORS["events"].starter_files()
    trees = read_trees(path for path in files if not path.stem.startswith("mentions"))
    assert len({tree.text for tree in trees}) >= 3000
    assert len(read_trees(path for path in files if path.stem == "mentions_sv")) >= 400
    assert len(read_trees(path for path in files if path.stem == "mentions_en")) >= 400
    forest = as_forest(trees, TYPE_NAMES)[2]
    assert set(np.flatnonzero(forest.types == 0)) <= set(walk(forest).anchors)


@pytest.mark.parametrize(
    "line", ["[a|A1>2] [b|J2>1]", "[a|A>1] [b|V1]", "[a|A>7]", "[a|C]", "[a|A absent probable]", "[a|Attr]"]
)
def test_a_tree_outside_the_schema_is_refused(line):
    with pytest.raises(UsageError):
        parse_tree(line)


@pytest.mark.slow
def test_a_site_adds_terms_of_its_own(site):
    site.configure('events.terms = "ours.toml"')
    (site.home / "ours.toml").write_text('[concepts]\nblorp_sign = { en = "blorp_sign", sv = "blorptecken" }')
    texts = {"en": "There are no blorp signs.", "sv": "Inget blorptecken."}
    path = site.write("a.csv", [{"report_id": n, "language": n, "text": text} for n, text in texts.items()])
    assert site.run(path) == 0
    assert site.sql("select concept, certainty from events") == [("blorp_sign", "certainly_negative")] * 2


def test_the_same_sentence_is_read_by_its_own_header():
    events = radevents.extract([f"{header}HISTORY: Pneumonia." for header in ("", "FAMILY ", "PAST MEDICAL ")])[
        "events"
    ]
    assert events["temporality"].to_pylist() == ["current", "historical", "historical"]
    assert events["experiencer"].to_pylist() == ["patient", "other", "patient"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("There is a nodule in the right upper lobe. It measures 8 mm.", (8, None)),
        ("There is a left lung nodule. It has increased in size and now measures 2.1 cm.", (21, "increased")),
        ("Multiple nodules in the left lung. The largest measures 9 mm.", (9, None)),
        ("There is a 5 mm nodule. It measures 8 mm.", (5, None)),
        ("There is a nodule and a cyst. It measures 8 mm.", (None, None)),
        ("There is a nodule. This may represent resolving or developing infection.", (None, None)),
        ("There is a nodule. The spleen measures 11 cm.", (None, None)),
        ("FINDINGS: There is a nodule.\nIMPRESSION: It measures 8 mm.", (None, None)),
    ],
)
def test_a_finding_takes_the_size_and_change_of_a_sentence_that_refers_to_it(text, expected):
    found = radevents.extract([text, "There is a mass.", "It measures 3 cm."])["report_findings"].to_pylist()
    stated = {row["concept"]: (row["size_mm"], row["change"]) for row in found}
    assert (stated["nodule"], stated["mass"]) == (expected, (None, None))
