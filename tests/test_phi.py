import csv
import re
from datetime import date, timedelta
from pathlib import Path

import pytest

import radevents
from radevents.cache import cache_folder
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.phi import TYPES
from radevents.extractors.phi.model import read_starter
from radevents.extractors.store import ModelStore
from radevents.snapshots.dates import shift_date
from radevents.snapshots.deidentify import Rules, deidentify
from radevents.snapshots.known_identifiers import Known
from radevents.snapshots.leak_check import check_reports
from radevents.snapshots.pseudonyms import Key
from radevents.snapshots.staff import Staff

STAFF = Staff(["ZINDABAR^OMAR", "Stone, Cliff", "Pat Foley"])


@pytest.fixture(scope="module")
def model():
    store = ModelStore(cache_folder())
    return store.load("phi", store.starter_models()["phi"])


@pytest.fixture(scope="module")
def words(model):
    return model.words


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
        "Seen [15.01.21|date], [Jan15, 2021|date], [January the 15th|date] and [2021-01-15T10:30:00|date].",
        "Scans of [4 Mar 21|date] and [04Mar21|date] and [4-Mar|date].",
        "Admitted [1/13|date]-[1/15/2021|date], [January 13-15, 2021|date] and [13-15 January 2021|date].",
        "Strength 4/5, pain 8/10. Seen on 3/4 images.",
        "He is [94|age]. A man aged [ninety-four|age]. She is 94 kg.",
        "Dictated by: [okonkwo, chidi|name]",
        "Findings discussed with [Okonkwo|name]. Seen by Drs. [Bakare|name] and [Adeyemi|name].",
        "Write to [Box 123|place] or to [SW1A 1AA|place]. L4 5MM.",
        "Han bor i [Bjurholm|place].",
        "Disc bulge at T11-12 and C5-6. T11-12: normal.",
        "FINDINGS: May represent edema.",
        "Seen on [April 9th and 10th|date], on [9 and 10 May 2025|date] and on [4/9 & 10|date].",
        "COMPARISON: [3/14/2025|date],[4/16/2025|date],[14.III.2025|date], the [fourteenth of March 2025|date].",
        "A 5 mm nodule (3/27), a lesion (2/14; 4/11) and the prior CT ([3/27|date]). Repeat in 3/12.",
        "At 2 o'clock, 5 cm from the nipple. Comparison: N/A. LI-RADS key: below. Lung-RADS v2022.",
        "Beta hCG 45210 mIU/mL. CA 19-9 is 12040. She takes Allegra and Yasmin.",
        "Results pending: ALKPHOS, BILITOT, C. DIFFICILE toxin.",
        "Ordering: [WHITLOCK|name] MD, [TOMASZ|name]   Room: [4412A|unit]   Login: [jdoe2|name]",
        "/es/ [HAROLD T. STONE|name]\ncc: [Lindqvist, Abernathy, Oyelaran|name]\nCC: chest pain\n[TWB:kd|name]",
        "Technologist: Patient unable to hold still for the exam.\nPA/LAT",
        "His wife, [Joy|name], and son [Tobiah|name] came. Her name is [Zorvi|name].",
        "Female, [94|age] years. M/[98|age]Y. A man of [92|age]. Her [95th|age] birthday. A 90 pack-year smoker.",
        "Kind regards,\n[Goran Petrušić|name]\nConsultant Radiologist",
        "Req. phys.: [SZABO|name]^[ANDRAS|name]^^^MD",
        "94th percentile by Hadlock. May-Thurner anatomy. March fracture. No tenderness at McBurney point.",
        "Call [202-555-0147 ext 11|contact].",
        "Copies to:\n[Rosalind Achterberg|name]\n[Kwabena Osei|name]\nLungs are clear.",
        "Daughters [Imogen|name] and [Saoirse|name] agreed. [Barnaby|name], his brother, came.",
        "Asthma, her mother says.",
        "Moved to MICU bed [63|unit]. Tumor bed 3 cm.\nT: [8/18/25|date] [/wqp|name]",
        "Disc bulge at L4/5 and C5/6. WBC 18500, CA 19-9 10432.",
        "PET/CT Skull Base to Mid Thigh",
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
        (
            "O'Brien, Jörg Strauß",
            "AB123",
            "[obrien|name], [JOERG|name], [Jo\u0308rg|name], [strauss|name], [ab 123|id]",
        ),
        ("OBRIEN^SOEREN", "7", "[o'brien|name] and [søren|name]"),
        ("王小明", "7", "患者[王小明|name]的报告"),
        ("Ann Long", "7", "Sent to Long [NAME] today."),
    ],
)
def test_known_identifiers_are_told_from_words_and_numbers(words, name, own_id, case):
    known = Known(words, [name], [own_id], ["2029-05-80", "290580"], date(2021, 6, 1))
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
        ("2021-03-04T10:30:00", "mdy", "2021-01-23T10:30:00"),
        ("January 13-15", "mdy", None),
        ("3/4/1925", "mdy", None),
        ("2/31/2021", "mdy", None),
        ("Christmas", "mdy", None),
    ],
)
def test_a_date_keeps_its_form(words, written, order, shifted):
    assert shift_date(written, timedelta(-40), order, date(2021, 6, 1), words.months, "en") == shifted


def test_a_date_with_no_year_may_be_last_years(words):
    assert shift_date("12/28", timedelta(-310), "mdy", date(2021, 1, 3), words.months, "en") == "02/22"


@pytest.mark.parametrize(
    ("patient", "text", "cleaned"),
    [
        ({}, "Seen on Friday, January 15 and Fri 1/15/21.", "Seen on Sunday, December 6 and Sun 12/6/20."),
        ({"births": ["1927-02-03"]}, "Born in 1927, DOB 2/3/27. 1927 mGy.", "Born in [DATE], DOB [DATE]. 1927 mGy."),
        ({"births": ["1977-02-13"]}, "Born in 1977, DOB 2/13/77.", "Born in 1977, DOB 1/4/77."),
        ({"names": ["April Long"]}, "Spoke to April Long in March 2021.", "Spoke to [NAME] in February 2021."),
        ({}, "Seen April 9th and 10th, April 9, 10 and on 4/9-10.", "Seen [DATE], [DATE] and on [DATE]."),
        ({}, "Signed Wed Apr 9 14:20:11 EDT 2025", "Signed Fri Feb 28 14:20:11 2025"),
        ({}, "On 4/9/2021 (Friday) at 2:20 PM CDT.", "On 2/28/2021 (Sunday) at 2:20 PM."),
        ({}, "Tues. 1/12/21 and 2021-04-09T10:30:00-04:00", "Thu. 12/3/20 and 2021-02-28T10:30:00"),
        ({"radiologist": "Quorvell, Ann"}, "As quorvell saw.", "As [NAME] saw."),
        ({}, "As zindabar and cliff stone saw: a Foley.", "As [NAME] and [NAME] saw: a Foley."),
        ({"institution": "elm_gate"}, "by elmgate and ELM_GATE", "by [UNIT] and [UNIT]"),
    ],
)
def test_a_text_is_cleaned_with_what_is_known_of_its_patient(model, monkeypatch, patient, text, cleaned):
    monkeypatch.setattr(Key, "shift", lambda *_: timedelta(-40))
    row = {"report_key": "1", "report_time": "2026-06-01" if "births" in patient else "2021-06-01", "text": text}
    [done] = deidentify([row | patient], Rules(Key(b"key"), date(2026, 6, 1), staff=STAFF), model)
    check_reports([done])
    assert done.row["text"] == cleaned


def test_nothing_survives_of_the_identifiers_that_hospitals_write(model, monkeypatch):
    """In identifiers.csv, which is fictional, each report has its identifiers around the same two sections."""
    monkeypatch.setattr(Key, "shift", lambda *_: timedelta(-100))
    with Path(__file__).with_name("identifiers.csv").open(newline="", encoding="utf-8") as file:
        rows = [
            {**row, "report_key": row["report_id"], "names": [row["patient_name"]], "ids": [row["patient_id"]]}
            for row in csv.DictReader(file)
            if row["report_time"] != "not a date"
        ]
    cleaned = deidentify(rows, Rules(Key(b"key"), date(2026, 6, 1)), model)
    planted = """
        KOWALCZYK ZOFIA 00482913 07/19 0048817 Okonkwo Chidi PRZYBYLSKI TOMASZ Vandenheuvel Saskia 712 4412A 00098812734
        88127345 VINCENT 2213 Cherry Toledo 43608 3232 3233 943 5919 1234567 7EH jhalvorsen Bree Tanaka Lindqvist
        Abernathy Oyelaran Priya Raghunathan HAROLD WEXLER nguyen thanh feldspar ruth Mukherjee 6123987 RADWS Strong
        Grace Hill Castellanos Whitcombe Achterberg Long WHITE STONE pellegrino Tamika North 41877 Brannigan Young Black
        55123 Hunter Joy Meulen Cruz Szymanski Hollingsworth Margaret Wood Page Rosalind 0142 JRK mlp TWB kd 4471902 dlm
        KLP 91Y 92 93 94 95 96 97 98 101 Ninety 1929 1931 204817 7719204 48812 22K0419 00643169007222 Brown Small Will
        Power Rose Mark Hope Church 0099172 18827741 1184 113619 1120 1EG4 Brigham MGH Kaiser Walnut Sunny Harborview
        SAMARITAN Boeing Everett 3/14 3/15 4/16 5/18 11/2/ 12/25 10/1/ Mar MAR III 0314 03.14 fourteenth Christmas EDT
        Sat Sept Xanthippe Vorlaender 4471193 GREEN DAWN Dawn 4471200
    """
    text = re.sub(r"Series \d+|NAME|1951", "", "\n".join(one.row["text"] for one in cleaned))
    assert (
        re.findall(rf".{{0,20}}(?<![^\W\d])(?:{'|'.join(map(re.escape, planted.split()))})(?![a-z]).{{0,20}}", text)
        == []
    )
    assert text.count("FINDINGS: The lungs are clear.  is degraded by motion.\n\nIMPRESSION: No acute disease.") == 99


def test_people_are_pseudonymised_and_a_sites_own_columns_are_left_out(model, monkeypatch):
    monkeypatch.setattr(Key, "shift", lambda *_: timedelta(-40))
    row = {"report_key": "1", "radiologist": "Ann Lee", "ordering_provider": "Ann Lee", "sex": "F", "age_years": 97}
    row |= {"death_date": date(2021, 3, 4), "kept_columns": '{"payer": "Acme", "scanner": "CT2"}'}
    [plain_row], [asked] = (
        deidentify([row], Rules(Key(b"key"), date(2026, 6, 1), kept_columns=kept), model) for kept in ([], ["scanner"])
    )
    assert (
        plain_row.row["radiologist"] == plain_row.row["ordering_provider"] == Key(b"key").pseudonym("staff", "Ann Lee")
    )
    assert [plain_row.row[c] for c in ("age_years", "death_date", "kept_columns")] == [90, date(2021, 1, 23), None]
    assert asked.row["kept_columns"] == '{"scanner": "CT2"}'
