import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import radevents

WRAPPED = "The lungs are well expanded and there is no focal\nconsolidation or sizeable pleural collection today."


# A bar stands where sentences part, and braces hold what belongs to none.
@pytest.mark.parametrize(
    "marked",
    [
        "Scar at the apex.|There is a 1.5 cm nodule.",
        "liver is normal. |spleen is normal.|no ascites",
        "Seen with Dr. Ames at 3 p.m. today. |Edema vs. infection, e.g. viral.",
        "Called at 3 p.m. |The tube is in place.",
        "{1) }Left effusion. |{2) }No mass.",
        "{IMPRESSION: 1. }No pneumonia |{2. }Old fracture of rib 7. |Nothing else.",
        "{-}no effusion\n|{-}left basal opacity",
        "Pneumothorax: none\n|Effusion: small",
        "No effusion\n  \n|Nodule in the lingula",
        "Heart normal\r\n|Small effusion\r\n|No pneumothorax",
        "Mild atelectasis. |There is no pleural\neffusion or\npneumothorax.",
        WRAPPED,
        WRAPPED.upper(),
        "THERE IS A 9 MM NODULE IN THE RIGHT UPPER LOBE. |RECOMMEND CHEST CT\nNEXT MONTH.\n\n|"
        + "A long last line " * 8,
        "There is a 9 mm nodule in the right upper lobe. |Recommend chest CT\r\n\r\nin 6 months.",
        "\U0001f642 Small effusion (stable.) |Naïve comparison.",
        "No signif. pulm. edema. |Effusion on the rt. |The heart is normal.",
        "NO RT. PLEURAL EFFUSION. |Cyst v. abscess. |Edema v.s. infection.",
        "No complication, e.g. Abscess or fistula. |No hepatitis B. |Ascites.",
        "Opacity, ?pneumonia. |Signed by T. Ames.",
        "No ascites  |Splenomegaly    |Gallstones",
        "Effusion: No\n|Edema: No\n|Cyst on left\n|Cardiomegaly",
        "No acute\n\fhemorrhage.",
        "Clear lungs.\\n|No effusion.",
        "{FINDINGS:\n}Liver: 9 mm cyst.\n|Spleen: normal.",
    ],
)
def test_sentences(marked):
    text = "".join(c for c in marked if c not in "|{}")
    expected = [part.split("}")[-1].strip().removesuffix("\\n") for part in marked.split("|")]
    assert radevents.extract([text])["sentences"]["text"].to_pylist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Clear lungs.\n\nNormal heart.", "findings"),
        ("HISTORY:\nIMPRESSION:\nPneumonia.", "history impression"),
        ("EXAM:MRI knee INDICATION: pain FINDINGS: Tear. IMPRESSION: Tear.", "exam indication findings impression"),
        ("findings: clear lungs. impression: normal.", "findings impression"),
        ("Findings\nLiver: cyst.\nKIDNEYS: normal.\n\nNo ascites.\n\nConclusion\nCyst.", "findings impression"),
        (
            "CLINICAL HISTORY: Cough.\n\nThe lungs are clear. No effusion.\n\nOPINION: Normal.",
            "history findings impression",
        ),
        ("**FINDINGS:** Nodule.\n**IMPRESSION:** Nodule.\n\nADDENDUM: It is old.", "findings impression addendum"),
        ("INDICATON: Cough.\nFINDNGS: Clear.\nIMPRESION: Normal.", "indication findings impression"),
        ("[Indication] Pneumonia [Findings] Small effusion", "indication findings"),
        ("indication\npneumonia\n\nfindings\nsmall effusion", "indication findings"),
        ("IMPRESSION: Normal.\n\nADDENDUM (2026-01-06):\nA nodule.", "impression addendum"),
        ("FINDINGS:\nNodule 1: 9 mm\nRecommendation: FNA\nNodule 2: 4 mm\nIMPRESSION: Nodules.", "findings impression"),
        ("IMPRESSION: Bleed.\n\nElectronically signed by Ada Quill, MD", "impression other"),
    ],
)
def test_sections(text, expected):
    assert radevents.extract([text])["sections"]["section"].to_pylist() == expected.split()


PIECES = ["FINDINGS", "Impression", ":", ".", "1", "2", ")", "-", " ", "  ", "\n", "\r\n", "é", "\U0001f642", "\0", "a"]
PHRASES = ["Recommend CT", " in 6 months", "No effusion", " or ", "likely ", "3 mm nodule", "left ", "?", "/"]
TEXTS = st.lists(st.sampled_from(PIECES + PHRASES), max_size=25).map("".join) | st.text(max_size=30)


@given(st.lists(TEXTS, max_size=6))
def test_offsets_hold_and_no_report_depends_on_its_neighbours(texts):
    tables = radevents.extract(texts)
    assert tables["reports"]["text"].to_pylist() == texts
    for key, text in zip(tables["reports"]["report_key"].to_pylist(), texts, strict=True):
        for name, alone in radevents.extract([text]).items():
            if name != "reports" and "report_key" in alone.column_names:
                columns = [column for column in alone.column_names if not column.endswith("_key")]
                rows = tables[name].filter(pc.equal(tables[name]["report_key"], key)).select(columns).to_pylist()
                assert rows == alone.select(columns).to_pylist()
                assert all(r["text"] == text[r["start_char"] : r["end_char"]] != "" for r in rows if "text" in r)
