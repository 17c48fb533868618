"""Plain English, shorthand and the named rules: what a sentence says, however it is written."""

import re

import pyarrow as pa
import pytest

import radevents
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.events import training
from radevents.extractors.events.rules import read_rules
from radevents.extractors.events.variants import Variants
from radevents.text.trees import CERTAINTIES, read_trees

FOLDER = EXTRACTORS["events"].folder
ANSWER = ["certainty", "temporality", "experiencer"]
# A finding is marked with what the tables must say of it.
CASES = """
The study hasn't shown any [hydronephrosis|absent].
There aren\u2019t any [gallstones|absent].
We can't see a [fracture|absent].
No sig [effusion|absent].
Poss [pna|hedged] at the left base.
Right basal density, ?[empyema|hedged].
[Synovitis|present] +/- [erosion|hedged].
This technique does not enable us to rule out a [perforation|hedged].
[Malignancy|hedged] is not improbable.
The wire does not cross the [occlusion|present].
Drainage has not emptied the [abscess|present].
[Nodule|absent] (-), [emphysema|present] (+).
[Cirrhosis|present] w/o [ascites|absent].
A classmate has [pneumonia|not_present].
FHx [aneurysm|not_present].
She was exposed to [tuberculosis|not_present] last month.
The scan is nondiagnostic for [dissection|not_present].
Small [metastases|not_present] may not be visible without contrast.
The hilar [mass|present] has gone from 2 cm to 3 cm.
The [effusion|absent] has gone.
A psoas muscle [mass|present] measures 4 cm.
The [hematoma|present] has not been removed.
No follow-up is required for the splenic [cyst|present].
[Scarring|hedged] is favored over tumor.
Discussed with the patient's daughter: new lung [mass|present].
[Calcification|absent] within the [nodule|present]: None
[Pneumothorax|present]: [x] Yes [ ] No
Hiatal [hernia|hedged]: Equivocal
Relative [elevation|present] of the left hemidiaphragm.
MRI would better show the previously described [mass|present].
NO [PNEUMOTHORAX|absent]. SMALL LEFT [EFFUSION|present].
""".strip().splitlines()
MARK = re.compile(r"\[(\w+)\|(\w+)\]")
TESTS = {
    "present": lambda event: event["is_present"] and event["assertion"] == "affirmed",
    "hedged": lambda event: event["is_present"] and event["assertion"] == "speculated",
    "absent": lambda event: event["assertion"] == "negated",
    "not_present": lambda event: not event["is_present"] and event["assertion"] != "negated",
}


def events_of(texts):
    """A list of events for each text."""
    tables = radevents.extract(pa.table({"report_id": [str(n) for n in range(len(texts))], "text": texts}))
    number = dict(zip(*tables["reports"].select(["report_key", "report_id"]).to_pydict().values(), strict=True))
    events = [[] for _ in texts]
    for event in tables["events"].to_pylist():
        events[int(number[event["report_key"]])].append(event)
    return events


@pytest.mark.parametrize("marked", CASES)
def test_what_a_sentence_says(marked):
    [events] = events_of([MARK.sub(r"\1", marked)])
    for word, expected in MARK.findall(marked):
        assert [TESTS[expected](event) for event in events if event["attr"] == word] == [True], word


@pytest.mark.parametrize(
    ("text", "concept"),
    [
        ("Large right pnemothorax.", "pneumothorax"),
        ("Sigmoid diverticulitus.", "diverticulitis"),
        ("Left pleural efusion.", "pleural_effusion"),
        ("Mild cardiomeagly.", "cardiomegaly"),
        ("Mild pulm edema.", "edema"),
    ],
)
def test_a_misspelt_term_has_its_concept_and_keeps_its_spelling(text, concept):
    [[event]] = events_of([text])
    assert (event["concept"], event["attr"]) == (concept, text[event["attr_start"] : event["attr_end"]])


@pytest.mark.parametrize(
    "text",
    [
        "The lungs are clear.",
        "Normal heart size and mediastinal contours.",
        "The liver has normal echogenicity and the portal vein is patent.",
        "The spleen measures 10 cm.",
        "Unchanged.",
        "Her body mass index is 40.",
        "Paraspinal muscle mass is normal for age.",
        "Referred to the fracture clinic and the tumour board.",
        "The aorta is well opacified.",
        "[NAME] at [ORGANISATION], [UNIT], on [DATE].",
    ],
)
def test_normal_anatomy_fragments_and_other_senses_are_not_present(text):
    assert not any(event["is_present"] for event in events_of([text])[0])


@pytest.mark.parametrize(
    "text",
    ["The appendix is thickened.", "Coarse hepatic echotexture.", "The stent is patent.", "Increased marrow signal."],
)
def test_an_abnormal_value_or_a_device_is_present(text):
    assert any(event["is_present"] for event in events_of([text])[0])


def test_the_layout_says_which_sentences_assert_and_what():
    empty_field, listed, boilerplate = events_of(
        [
            "Pleural effusion:\nPneumothorax: Yes",
            "No evidence of:\n1. Hemorrhage\n2. Infarct\nThere is a left frontal mass.",
            "Small effusion.\nResults of the pneumothorax were called to Dr. Lee at 14:20.\nSigned by Dr. Stone.",
        ]
    )
    assert [event["attr"] for event in empty_field] == ["Pneumothorax"]
    assert [(e["attr"], e["is_present"]) for e in listed] == [("Hemorrhage", False), ("Infarct", False), ("mass", True)]
    assert "Stone" not in [event["attr"] for event in boilerplate]


def test_a_placeholder_is_no_entity():
    text = "Small [NAME] effusion. No [ID] or [PLACE]. New [DATE] in the left [UNIT]. [CONTACT] is enlarged."
    words = radevents.extract([text])["entities"]["text"].to_pylist()
    assert "effusion" in words
    assert not any(word.isupper() or "[" in word for word in words)


@pytest.fixture(scope="module")
def starter():
    return read_trees(path for path in EXTRACTORS["events"].starter_files() if not path.stem.startswith("mentions"))


def answers(trees):
    """For each tree, what is said of each of its findings."""
    attrs = [(n, tree.text, e) for n, tree in enumerate(trees) for e in tree.entities if e.type == "Attr"]
    spans = [text for _, text, _ in attrs], [e.start for *_, e in attrs], [e.end for *_, e in attrs]
    by_tree = [[] for _ in trees]
    for (n, _, _), row in zip(attrs, radevents.assess(*spans).select(ANSWER).to_pylist(), strict=True):
        by_tree[n].append(row)
    return by_tree


@pytest.mark.parametrize(
    ("kind", "least_share"),
    [("in_capitals", 0.98), ("wrapped", 0.98), ("contracted", 0.95), ("abbreviated", 0.97), ("misspelt", 0.98)],
)
def test_the_answer_does_not_change_with_the_writing(starter, kind, least_share):
    variants = Variants(FOLDER, seed=1)
    before, after = map(answers, zip(*variants.sample(starter, getattr(variants, kind), 300), strict=True))
    assert len(before) > 100
    assert sum(one == other for one, other in zip(before, after, strict=True)) >= least_share * len(before)


@pytest.mark.parametrize("kind", ["as_field", "as_list", "as_bullets", "without_commas", "without_conjunction"])
def test_a_finding_keeps_its_certainty_in_another_layout(starter, kind):
    variants = Variants(FOLDER, seed=1)
    trees = [variant for _, variant in variants.sample(starter, getattr(variants, kind), 200)]
    labelled = [[e.value_of(CERTAINTIES) for e in tree.entities if e.type == "Attr"] for tree in trees]
    given = [[row["certainty"] for row in rows] for rows in answers(trees)]
    assert len(trees) > 50
    assert sum(one == other for one, other in zip(labelled, given, strict=True)) >= 0.97 * len(trees)


def test_assess_says_of_each_event_what_the_table_does(starter):
    texts = [f"{header}{tree.text}" for tree in starter[::40] for header in ("", "FAMILY HISTORY: ")]
    published = [(text, e) for text, events in zip(texts, events_of(texts), strict=True) for e in events if e["attr"]]
    spans = [text for text, _ in published], *([e[edge] for _, e in published] for edge in ("attr_start", "attr_end"))
    assert len(published) > 300
    assert radevents.assess(*spans).to_pylist() == [{name: e[name] for name in (*ANSWER, "cue")} for _, e in published]


def test_a_span_outside_any_sentence_is_assessed():
    assert radevents.assess(["FINDINGS:"], [0], [8])["certainty"].to_pylist() == ["certainly_positive"]


@pytest.mark.slow
def test_promoted_labels_reach_the_tables_even_against_a_rule(site, monkeypatch):
    """This site calls both of "likely X or Y" probable, where a starter rule says possible."""
    causes = ["atelectasis", "pneumonia", "scarring", "edema", "aspiration", "contusion", "hemorrhage", "fibrosis"]
    pairs = [(one, other) for one in causes for other in causes if one != other]
    texts = [f"Likely {one} or {other} on image {n}." for n, (one, other) in enumerate(pairs * 4)]
    reports = [{"report_id": n, "patient_id": n, "text": text} for n, text in enumerate(texts)]
    labels = [
        {"report_id": n, "text": word, "label": "probably_positive"}
        for n, pair in enumerate(pairs * 4)
        for word in pair
    ]
    assert site.run(site.write("reports.csv", reports)) == 0
    assert site.sql("select distinct certainty from events where attr is not null") == [("possibly_positive",)]
    monkeypatch.setattr(training, "read_trees", lambda paths: read_trees(paths)[::5])  # so that it trains quickly
    assert site.command("labels", "import", site.write("labels.csv", labels), "--task", "certainty") == 0
    assert site.run() == 0
    assert site.sql("select distinct certainty from events where attr is not null") == [("probably_positive",)]


@pytest.mark.slow
def test_a_site_replaces_the_rules(site):
    site.configure('events.rules = "ours.toml"')
    (site.home / "ours.toml").write_text(
        '[rules.gone]\nwhen = "has_resolved"\ntemporality = "historical"\n[other_senses]\nalways = "cyst"'
    )
    assert site.run(site.write("a.csv", [{"report_id": 1, "text": "The effusion has resolved. Cyst clinic."}])) == 0
    assert site.sql("select attr, temporality from events") == [("effusion", "historical")]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('[rules.a]\nwhen = "sunny"\ncertainty = "certainly_negative"', "a names sunny"),
        ('[rules.a]\nwhen = "has_resolved"\ncertainty = "maybe"', "a names maybe"),
        ('[rules.a]\nwhen = "has_resolved"', "exactly one of"),
        ('[rules.a]\nwhen = ["has_resolved"]\ncertainty = "certainly_negative"', "each value is text"),
        ("[rule.a]", "rule is unknown"),
        ("[rules", "not a file of event rules"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(tmp_path, source, cause):
    (tmp_path / "rules.toml").write_text(source)
    with pytest.raises(UsageError, match=cause):
        read_rules(tmp_path / "rules.toml")
