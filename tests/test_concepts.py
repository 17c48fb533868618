"""The vocabulary: which words give which concept."""

import tomllib

import pyarrow as pa

import radevents
from radevents.extractors import EXTRACTORS

# A sentence of a CT report, and the concepts that it shows.
CASES = {
    "There are atherosclerotic changes of the iliac arteries.": "atherosclerosis",
    "Atheromatous calcification of the carotid bulbs.": "atherosclerosis",
    "Chronic small vessel ischemic changes.": "small_vessel_disease",
    "Fibrotic sequelae in the lingula.": "fibrosis",
    "Cirrhotic morphology of the liver.": "cirrhosis",
    "The aorta is tortuous and dilated.": "aortic_dilation aortic_tortuosity",
    "The liver is enlarged and fatty.": "hepatic_steatosis hepatomegaly",
    "The uterus is enlarged.": "enlargement",
    "There is a large hypodense area in the heart.": "hypodensity",
    "Increased echogenicity of the renal cortex.": "increased_echogenicity",
    "Fixed defect in the inferior wall.": "perfusion_defect",
    "Vacuum phenomenon at L4-5.": "vacuum_phenomenon",
    "Interstitial edema of the deltoid ligament.": "soft_tissue_edema",
    "FINDINGS: Prior granulomatous disease.": "granulomatous_disease",
    "FINDINGS: The patient has a history of hip fracture.": "",
    "There is mild loss of disc space height.": "disc_height_loss",
    "There is reversal of the normal cervical lordosis.": "loss_of_lordosis",
    "The gallbladder is surgically absent.": "cholecystectomy",
    "There is no loss of disc space height.": "",
    "The aorta is not tortuous or dilated.": "",
    "There is normal enhancement of the pancreas.": "",
    "Physiologic FDG uptake in the bowel.": "",
    "The gallbladder is well distended.": "",
    "The medial collateral ligament is intact.": "",
}


def test_adjectives_and_paraphrases_have_their_concepts():
    ids = [str(number) for number in range(len(CASES))]
    tables = radevents.extract(pa.table({"report_id": ids, "exam": ["CT abdomen"] * len(ids), "text": list(CASES)}))
    present = [row for row in tables["report_findings"].to_pylist() if row["is_present"]]
    assert {
        report["text"]: " ".join(sorted(row["concept"] for row in present if row["report_key"] == report["report_key"]))
        for report in tables["reports"].to_pylist()
    } == CASES
    keys = [
        tuple(row.values()) for row in tables["events"].select(["report_key", "sentence_no", "event_no"]).to_pylist()
    ]
    assert len(keys) == len(set(keys))


def test_no_term_names_two_concepts():
    source = tomllib.loads((EXTRACTORS["events"].folder / "concepts.toml").read_text(encoding="utf-8"))
    canonical = {other: word for word, others in source["synonyms"].items() for other in others.split()}
    concept_of = {}
    for concept, kinds in source["concepts"].items():
        for kind in ("en", "chest"):
            for term in kinds.get(kind, "").split():
                words = frozenset(canonical.get(word, word) for word in term.split("_"))
                assert concept_of.setdefault((kind, words), concept) == concept, term
    assert {name for entry in source["exceptions"] for name in entry["concepts"].split()} <= set(source["concepts"])
