import re
from datetime import date, timedelta

import pytest

import radevents
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.phi import TYPES
from radevents.extractors.phi.model import read_starter
from radevents.extractors.store import ModelStore, cache_folder
from radevents.snapshots.dates import shift_date
from radevents.snapshots.known import Known


@pytest.fixture(scope="module")
def words():
    store = ModelStore(cache_folder())
    return store.load("phi", store.starter_models()["phi"]).words


def marked(text, spans):
    for start, end, kind in sorted(set(spans), reverse=True):
        text = f"{text[:start]}[{text[start:end]}|{kind}]{text[end:]}"
    return text


def plain(case):
    return re.sub(r"\[(.*?)\|\w+\]", r"\1", case)


@pytest.mark.parametrize(
    "case",
    [
        "Discussed with Dr. [Baker|name] at 14:05 on [3/4/2021|date].",
        "MRN [4471902|id], and [191212-1212|id].",
        "A [93|age]-year-old and a 34-year-old.",
        "Baker cyst. Swan-Ganz catheter. 40 Hounsfield units.",
        "Repeat in 6-12 months. T12-L1, series 3, image 49, 2/62, 1.2 x 0.8 cm.",
        "Pressure 130/80, dose 12000 mGy, stable since 2019.",
        "Small effusion. May represent edema. MR of the knee.",
        "Mail [o.quist@example.org|contact] or call [(206) 555-0188|contact].",
        "Sent from [Tarnwick General Hospital|unit] on [12 March 2020|date].",
        "\U0001f600 Signed by [Ingrid Vasquez|name], MD",
        "Svar ringt till dr [Åsa Lindqvist|name] den [3 maj 2021|date].",
        "Kortison ges vid behov.",
        "",
    ],
)
def test_identifiers_go_and_the_rest_stays(case):
    found = radevents.find_phi([plain(case)]).to_pylist()
    assert marked(plain(case), [(r["start_char"], r["end_char"], r["type"]) for r in found]) == case


def test_ethnicity_and_relations_are_found_only_on_request():
    texts = ["No change.", "A Hispanic man whose mother had cancer."]
    assert len(radevents.find_phi(texts)) == 0
    found = radevents.find_phi(texts, also=["ethnicity", "relation"]).select(["text_no", "type"])
    assert found.to_pydict() == {"text_no": [1, 1], "type": ["ethnicity", "relation"]}
    with pytest.raises(UsageError):
        radevents.find_phi(texts, "de")


def test_the_starter_labels_use_every_type_and_no_other():
    labelled = read_starter(EXTRACTORS["phi"].folder.glob("starter/*.txt"))
    assert {span.label for report in labelled for span in report.entities} == set(TYPES)


@pytest.mark.parametrize(
    ("name", "own_id", "case"),
    [
        ("Small, Ada", "7", "Small effusion, a small 7 mm nodule on image 7. FINDINGS: SMALL BOWEL. MR small bowel."),
        ("Small, Ada", "7", "Mrs. [Small|name], MRN [7|id]. PATIENT: [SMALL|name]. [Small|name] was told."),
        ("SMALL^ADA", "7", "[ada|name] [small|name]"),
        ("Tom Baker", "1000", "A Baker cyst, 1000 mg. We told [Baker|name], [1000|id]."),
        ("Zoë Müller", "00AB12", "[MULLER|name], [Zoes|name] knä, [ab12|id], born [290580|date]"),
    ],
)
def test_known_identifiers_are_told_from_words_and_numbers(words, name, own_id, case):
    known = Known(words, [name], [own_id], ["2029-05-80", "290580"])
    assert marked(plain(case), known.find(plain(case))) == case


@pytest.mark.parametrize(
    ("written", "order", "shifted"),
    [
        ("3/4/2021", "mdy", "1/23/2021"),
        ("3/4/2021", "dmy", "22/2/2021"),
        ("25/03/21", "mdy", "13/02/21"),
        ("2021-03-04", "mdy", "2021-01-23"),
        ("20210304", "mdy", "20210123"),
        ("March 4th, 2021", "mdy", "January 23rd, 2021"),
        ("04-MAR-2021", "mdy", "23-JAN-2021"),
        ("Jan 2021", "mdy", "Dec 2020"),
        ("3/4", "mdy", "1/23"),
        ("3/4/1925", "mdy", None),
        ("2/31/2021", "mdy", None),
        ("Christmas", "mdy", None),
    ],
)
def test_a_date_keeps_its_form(words, written, order, shifted):
    assert shift_date(written, timedelta(-40), order, date(2021, 6, 1), words.months, "en") == shifted
