"""Measurements and sides in running text."""

import random

import numpy as np
import pytest

import radevents
from radevents.extractors.events import EXTRACTOR
from radevents.extractors.events.measures import Measures
from radevents.extractors.events.passages import Passages
from radevents.text.lexicon import read_toml

MEASURES = Measures(read_toml(EXTRACTOR.folder / "measures.toml"))


def read_whole(texts, headers):
    """With every quantity looked for from the start of every sentence."""
    passages = Passages(texts)
    return MEASURES.read(passages, dict.fromkeys(["length", *MEASURES.quantities], passages.starts), headers)


def read(text, header=""):
    measured = read_whole([text], {0: header} if header else {})
    pairs = zip(measured.quantities, measured.values, strict=True)
    return ", ".join(f"{MEASURES.quantities[quantity]} {value:g}" for quantity, value in pairs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nodule, length / width: 12 / 8 mm.", "size 12"),
        ("A 2 1/2 cm cyst, a ½ cm cyst and a two centimeter cyst.", "size 25, size 5, size 20"),
        ("A .8 cm nodule and a 1,5 cm cyst.", "size 8, size 15"),
        ("Mass 31*24 mm, node 4x9mm, cyst 8 mm x 1.2 cm.", "size 31, size 9, size 12"),
        ("It is 3.1 cm AP by 4.4 cm transverse.", "size 44"),
        ("It is 3 cm in length and 2 cm in width.", "size 30"),
        ("Nodules ranging from 3 to 8 mm.", "size 8"),
        ("It grew from 5 to 9 mm.", "prior_size 5, size 9"),
        ("Nodule 5 mm -> 9 mm.", "prior_size 5, size 9"),
        ("It has increased to 9 mm from 5 mm.", "size 9, prior_size 5"),
        ("Once 22 mm, the nodule is now 15 mm.", "prior_size 22, size 15"),
        ("The previously seen 6 mm nodule in the lingula now measures 9 mm.", "prior_size 6, size 9"),
        ("The previously seen 6 mm nodule is stable.", "size 6"),
        ("The cyst was 13 mm.", "size 13"),
        ("The cyst is 13 mm (was 8 mm).", "size 13, prior_size 8"),
        ("Lesion, 2 cm (1.4 cm on the CT).", "size 20, prior_size 14"),
        ("On the prior study it measured 7 mm.", "prior_size 7"),
        ("It measures 9 +/- 2 mm, or one and a half cm.", "size 9, size 15"),
        ("It has grown by 4 mm.", ""),
        ("Cysts measure 9 and 16 mm, previously 7 and 12 mm.", "size 9, size 16, prior_size 7, prior_size 12"),
        ("A 6 mm mass at 2:00, 3 cm from the nipple.", "size 6, distance 30"),
        ("Fracture with 4 mm of dorsal displacement.", "distance 4"),
        ("A 15 mm nodule with a 4 mm solid component.", "size 15, solid_size 4"),
        ("The nodule is 8 mm, not 8 cm.", "size 8, retracted_size 80"),
        ("5 mm slices, 60 cm/s, 1.2 cm2, 40 mmHg, 300 mm3, 1234 mm, 12 @ 400 window.", ""),
        ("Nodule of -5 HU, SUVmax 3.2 (series 4, image 81).", "attenuation -5, uptake 3.2, series 4, image 81"),
        ("A 50-69% stenosis (3/120).", "percent 69, series 3, image 120"),
    ],
)
def test_each_number_is_read_as_what_it_is(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Lesion | Prior | Current", "prior_size 9, size 12"),
        ("Lesion | Today | Previous", "size 9, prior_size 12"),
        ("Lesion | Size | Prior size", "size 9, prior_size 12"),
        ("Lesion | 1/5/2025 | 11/3/2024", "size 9, prior_size 12"),
    ],
)
def test_a_tables_header_says_which_size_is_the_earlier(header, expected):
    assert read("Liver | 9 mm | 12 mm", header) == expected


def test_a_size_is_its_longest_dimension_however_it_is_written():
    draw = random.Random(0)
    for _ in range(300):
        sizes, joiner = (
            [draw.randint(1, 199) for _ in range(draw.randint(1, 3))],
            draw.choice(["x", " x ", " by ", "*"]),
        )
        unit, scale = draw.choice([("mm", 1), (" MM", 1), ("-cm", 10), (" centimeters", 10)])
        text = joiner.join(f"{size / scale:g}" for size in sizes) + unit
        assert read(f"Mass of {text}.") == f"size {max(sizes)}", text


PIECES = [
    *("8 mm", "12x9MM", "1.5 cm", ".8 cms", "two centimeters", "2 1/2 cm", "½ cm", "3-4 millimetres", "from 5 to 9 mm"),
    *("-5 HU", "Hounsfield units of 40", "HU: 12", "SUVmax 3.2", "SUV max of 11", "60%", "7 percent", "series 4"),
    *("Se 2", "image 81", "img 7", "slice 30", "(3/120)", "(2:45)", "se/im 3/44"),
    *("previously", "nodule", "now", "and", ",", ";", "was", "short axis"),
]


def test_starting_at_the_signs_finds_all_that_reading_whole_sentences_does():
    draw = random.Random(0)
    texts = [f"Nodule {' '.join(draw.choices(PIECES, k=draw.randint(1, 6)))} of 9 mm." for _ in range(400)]
    tables = radevents.extract(texts)
    whole = read_whole(tables["sentences"]["text"].to_pylist(), {})
    assert len(whole.values) > 1000
    assert tables["measurements"]["value"].to_pylist() == whole.values.tolist()
    assert tables["measurements"]["quantity"].to_pylist() == np.take(MEASURES.quantities, whole.quantities).tolist()


BOUND = {
    "R pleural effusion, L pneumothorax.": [("right", None), ("left", None)],
    "B/L pleural effusions.": [("bilateral", None)],
    "Effusion on 2 L of oxygen.": [(None, None)],
    "Lungs are clear. L breast nodule.": [("left", None)],
    "R. frontal hematoma. (L) radius fracture.": [("right", None), ("left", None)],
    "R. Kidney: cyst.": [("right", None)],
    "Nodule - L upper lobe.": [("left", None)],
    "K. Hepatic cyst.\nL. splenic granuloma.": [(None, None), (None, None)],
    "L. Smith notes pneumothorax.": [(None, None)],
    "Fracture of the L spine.": [(None, None)],
    "A 1.5 L pleural effusion.": [(None, None)],
    "A mass with a 5 mm satellite nodule, measuring 3 cm.": [(None, 30), (None, 5)],
    "A mass adjacent to a 1.2 cm cyst measures 4.4 cm.": [(None, 44), (None, 12)],
    "A mass with a 4 mm nodule, and another measuring 9 mm.": [(None, None), (None, 9)],
    "A cyst measuring 4 cm with a mural nodule measuring 8 mm.": [(None, 40), (None, 8)],
    "A cyst of 32 mm with a mural nodule that measures 4 mm.": [(None, 32), (None, 4)],
    "Nodule measuring 12 mm with solid component.": [(None, 12)],
    "Aneurysm with a neck that measures 2.5 mm.": [(None, None)],
    "Cavitary mass, wall thickness 17 mm.": [(None, None)],
    "The wall of the cyst measures 4 mm.": [(None, None)],
    "CT shows an 8 mm rim-enhancing lesion.": [(None, 8)],
    "CT shows a nodule along the chest wall measuring 8 mm.": [(None, 8)],
    "Gallbladder with a stone in its neck measuring 8 mm.": [(None, 8)],
    "Fibroid attached by a 2 cm stalk.": [(None, None)],
    "Arising by a short neck is a 3 cm aneurysm.": [(None, 30)],
    "Aneurysm with a 2 mm neck.": [(None, None)],
    "A cyst with a thin wall, measuring 8 mm.": [(None, 8)],
    "A cyst with a thin wall measuring 4 cm.": [(None, 40)],
    "Torsion caused by a large (6 cm) cyst.": [(None, None), (None, 60)],
    "Focal thickening (6 mm) abutting a cyst.": [(None, 6), (None, None)],
    "R-sided effusion.": [("right", None)],
    "A cyst and a stone measure 2 cm and 3 mm, respectively.": [(None, 20), (None, 3)],
    "Middle lobe atelectasis.": [("right", None)],
    "A 9 mm cyst in the left hepatic lobe.": [(None, 9)],
    "A 4 mm left renal stone and a 22 mm right renal cyst.": [("left", 4), ("right", 22)],
    "A nodule with adjacent atelectasis measures 8 mm.": [(None, 8), (None, None)],
    "Liver cyst 12 mm and adrenal adenoma 18 mm.": [(None, 12), (None, 18)],
    "Liver cyst 12 mm • Adrenal adenoma 18 mm • Splenic hemangioma": [(None, 12), (None, 18), (None, None)],
    "Nodule 8 mm cyst 3 cm stone 4 mm": [(None, 8), (None, 30), (None, 4)],
    "8 mm nodule 3 cm cyst 4 mm stone": [(None, 8), (None, 30), (None, 4)],
    "A mass with 5 mm and 7 mm satellite nodules.": [(None, None), (None, 7)],
    "8 mm: lung nodule": [(None, 8)],
    "Small gallstones, and the common duct measures 5 mm.": [(None, None)],
}


def test_a_side_and_a_size_go_to_their_own_finding():
    tables = radevents.extract(list(BOUND))
    events = [event for event in tables["events"].to_pylist() if event["concept"]]
    for key, (text, expected) in zip(tables["reports"]["report_key"].to_pylist(), BOUND.items(), strict=True):
        assert [(e["laterality"], e["size_mm"]) for e in events if e["report_key"] == key] == expected, text


def test_a_measured_cause_is_a_finding_of_its_own_but_a_sign_and_its_diagnosis_are_one():
    texts = [
        "Acute cholecystitis secondary to a gallstone, measuring 14 mm.",
        "Cord compression is due to a meningioma, which measures 1.4 cm.",
        "Liver lesion consistent with a hemangioma, measuring 14 mm.",
    ]
    findings = radevents.extract(texts)["findings"].to_pylist()
    assert [(row["concept"], row["size_mm"]) for row in findings] == [
        ("cholecystitis", None),
        ("cholelithiasis", 14),
        ("cord_compression", None),
        ("meningioma", 14),
        ("lesion", 14),
    ]
