"""What a site teaches the sections, recommendations and classes models reaches the tables, as `predict` says."""

import pyarrow as pa

import radevents
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.all_tables import extract_tables
from radevents.extractors.store import ModelStore
from radevents.extractors.training_data import EvaluationBatch
from radevents.text.labels import Label
from radevents.text.markup import read_markup

POLICY = "A nodule is seen in the lung. Recommend chest CT in 6 months. That is what our clinic writes for a scan."
TEXTS = {
    "role": "IMPRESSION: Normal.\n\nQuillon pathway covers any effusion.",
    "recommendation": "IMPRESSION: Effusion. Marrowgate pathway tomorrow.",
    "pna": "FINDINGS: The lungs show a vexley pattern.",
    "example": "IMPRESSION: Normal.\n\n" + POLICY.upper().replace("OUR ", "OUR\n"),
    "line_of_example": "IMPRESSION: Mass. Recommend chest CT in 6 months.",
    "header": "FINDINGS: Normal.\nLAST WORD: Normal.",
}
TAUGHT = {
    "role": ("Quillon pathway covers any effusion.", "reference"),
    "recommendation": ("Marrowgate pathway tomorrow.", "recommendation"),
    "pna": (TEXTS["pna"], "probable"),
}


def summary(tables):
    names = dict(zip(*tables["reports"].select(["report_key", "report_id"]).to_pydict().values(), strict=True))

    def reports_with(table, column, value):
        return {names[row["report_key"]] for row in tables[table].to_pylist() if value in (None, row[column])}

    return (
        reports_with("sentences", "role", "reference"),
        reports_with("recommendations", "text", None),
        reports_with("report_labels", "label", "probable"),
        "header" in reports_with("sections", "section", "impression"),
    )


def test_promoted_labels_examples_and_headers_reach_the_tables(tmp_path, monkeypatch):
    rows = [{"report_id": name, "exam": "XR chest", "text": text} for name, text in TEXTS.items()]
    before = radevents.extract(pa.Table.from_pylist(rows))
    reference, advice, pneumonia, has_header = summary(before)
    assert ("role" in reference, "recommendation" in advice, pneumonia, has_header) == (False, False, set(), False)

    (tmp_path / "examples.toml").write_text(f'reference = ["{POLICY}"]')
    headers = (EXTRACTORS["sections"].folder / "headers.toml").read_text(encoding="utf-8")
    (tmp_path / "headers.toml").write_text(headers.replace("bottom_line", "last_word"), encoding="utf-8")
    options = {"sections": {name: tmp_path / f"{name}.toml" for name in ("examples", "headers")}}
    reports, labels = {row["report_id"]: row for row in before["reports"].to_pylist()}, {}
    for task, (words, value) in TAUGHT.items():
        start = TEXTS[task].index(words)
        labels[TASKS[task]] = [
            Label(task, reports[task], start, start + len(words), value, id=str(n)) for n in range(8)
        ]
    # A part of the starter corpus is enough here, and is quicker to train on.
    for module in ("sections.model", "recommendations.training", "classes.model"):
        monkeypatch.setattr(f"radevents.extractors.{module}.read_markup", lambda paths: read_markup(paths)[::6])
    store = ModelStore(tmp_path / "models")
    models = store.load_all(store.site_models(options, labels))

    after = summary(extract_tables(before["reports"], models))
    assert after == ({"role", "example"}, {"recommendation", "line_of_example"}, {"pna"}, True)
    for task, [label, *_] in labels.items():
        items = EvaluationBatch([label], [models[name] for name in EXTRACTORS[task.extractor].needs])
        assert models[task.extractor].predict(task, items)[0].value == label.value
