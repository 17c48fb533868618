"""Assessment categories, and the intervals that they give to advice."""

import pytest

import radevents


@pytest.mark.parametrize(
    ("text", "categories"),
    [
        ("BI-RADS: 0 - Incomplete", "BI-RADS 0"),
        ("ACR BI-RADS\u00ae ATLAS final assessment category 4c.", "BI-RADS 4C"),
        ("birads IVa", "BI-RADS 4A"),
        ("BI-RADS assessment: Probably benign (3).", "BI-RADS 3"),
        ("BI-RADS right 1, left 4.", "BI-RADS 1, BI-RADS 4"),
        ("BI-RADS:\nRight: 2\nLeft: 5", "BI-RADS 2, BI-RADS 5"),
        ("BI-RADS: [ ] 1 [x] 2 [ ] 3", "BI-RADS 2"),
        ("[ ] BI-RADS 1\n[x] BI-RADS 3", "BI-RADS 3"),
        ("SCREENING MAMMOGRAM\nIMPRESSION: Category 2: Benign.", "BI-RADS 2"),
        ("MAMMOGRAM\nFINAL ASSESSMENT: 2 - Benign.", "BI-RADS 2"),
        ("No evidence of malignancy (BI-RADS 1).", "BI-RADS 1"),
        ("BI-RADS 3 - 6 month follow-up.", "BI-RADS 3"),
        ("BI-RADS 2 a benign finding.", "BI-RADS 2"),
        ("Lung-RADS v2022 Category 4X.", "Lung-RADS 4X"),
        ("LungRADS 1.1: 2S", "Lung-RADS 2"),
        ("ACR TI-RADS 6 points, category TR4.", "TI-RADS 4"),
        ("TI-RADS 4 (TR4).", "TI-RADS 4"),
        ("Nodule   Size   TI-RADS\nLeft   12 mm   4\nRight   8 mm   2", "TI-RADS 4, TI-RADS 2"),
        ("Segment 8 observation, LR-M. Segment 2, LR-TIV.", "LI-RADS M, LI-RADS TIV"),
        ("Upgraded from LR-3 to LR-5.", "LI-RADS 5"),
        ("Previously LR-3, now LR-4.", "LI-RADS 4"),
        ("The previously seen lesion is PI-RADS v2.1 score 4/5.", "PI-RADS 4"),
        ("O-RADS MRI 5.", "O-RADS 5"),
        ("CAD-RADS 4A/P2/HRP.", "CAD-RADS 4A"),
        ("CAD-RADS N.", "CAD-RADS N"),
        ("Bosniak 2F cyst.", "Bosniak IIF"),
        ("Bosniak I and II cysts.", "Bosniak I, Bosniak II"),
        ("Bosniak (version 2019) class III.", "Bosniak III"),
        ("BI-RADS breast density category C.", ""),
        ("Breast density: BI-RADS 3.", ""),
        ("The mass was BI-RADS 3 on the prior study.", ""),
        ("HISTORY: Lung-RADS 3.\nFINDINGS: Stable.", ""),
        ("No LR-4 or LR-5 observation.", ""),
        ("No PI-RADS 3 or higher lesion.", ""),
        ("If it grows it would be LR-5.", ""),
        ("Key: LR-1 benign; LR-2 probably benign; LR-3 intermediate; LR-4 probably HCC.", ""),
        ("Mild TR 2 m/s. TR 3 ms.", ""),
        ("Category 2 pressure ulcer.", ""),
    ],
)
def test_categories(text, categories):
    rows = radevents.extract([text])["assessments"].to_pylist()
    assert ", ".join(f"{row['system']} {row['category']}" for row in rows) == categories


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Probably benign mass. BI-RADS 3. Recommend follow-up ultrasound.", [180]),
        ("Probably benign mass. Recommend follow-up ultrasound. BI-RADS 3.", [180]),
        ("1. Lung-RADS 4A.\n2. Emphysema.\nRECOMMENDATION: Follow-up low dose CT.", [90]),
        ("Lung-RADS 2S. A solid left renal mass. Recommend MRI.", [30]),
        ("Lung-RADS 2S. Right lower lobe consolidation. Recommend follow-up chest CT.", [30]),
        ("Lung-RADS 2S. Recommend further evaluation with CT.", [30]),
        ("Lung-RADS 2. Continue screening with LDCT. Adrenal nodule; recommend MRI.", [365, 30]),
        (
            "1. Right breast mass, BI-RADS 3. Recommend ultrasound.\n2. Left breast mass. Recommend ultrasound.",
            [180, 30],
        ),
        ("Right breast: BI-RADS 3.\nLeft breast: BI-RADS 0.\nRECOMMENDATION: Follow-up right mammogram.", [180]),
        ("1. Segment 8 lesion, LR-3.\n2. Indeterminate segment 4 lesion. Recommend MRI.", [30]),
        ("Right renal cyst. Bosniak IIF. Follow-up MRI is recommended.", [180]),
        ("Left thyroid nodule, TR4. Recommend follow-up ultrasound.", [365]),
        ("Left thyroid nodule, TR5. Recommend FNA.", [30]),
        ("BI-RADS 5. Urgent biopsy is recommended.", [7]),
        ("BI-RADS 3. Recommend ultrasound in 3 months.", [90]),
        ("BI-RADS 1. Routine screening mammography is recommended.", [365]),
    ],
)
def test_advice_takes_the_interval_of_its_own_finding(text, days):
    assert radevents.extract([f"IMPRESSION: {text}"])["recommendations"]["interval_days"].to_pylist() == days
