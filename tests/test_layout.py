"""Imports run one way."""

import re
from pathlib import Path

import pytest

import radevents
from radevents.pipeline.steps import STEPS

PACKAGE = Path(radevents.__file__).parent
# A part may import those after it.
ORDER = [
    "cli",
    "outputs",
    "web",
    "api",
    "snapshots",
    "pipeline",
    "training",
    "labels",
    "lake",
    "ingest",
    "settings",
    "extractors",
    "text",
    "learn",
]
LEAVES = ("errors", "tables", "bundled", "cache", "vocabulary")


@pytest.mark.parametrize("part", ORDER)
def test_imports_run_one_way(part):
    files = [*PACKAGE.glob(f"{part}/**/*.py"), *PACKAGE.glob(f"{part}.py")]
    imported = {
        name
        for path in files
        for name in re.findall(r"^\s*(?:from|import) radevents\.([\w.]+)", path.read_text(), re.M)
    }
    assert files
    assert {name.split(".")[0] for name in imported - set(LEAVES)} <= set(ORDER[ORDER.index(part) :])


def test_no_module_imports_a_step():
    names = "|".join(step.name for step in STEPS)
    imports_step = re.compile(rf"from radevents\.pipeline(\.({names}) import| import .*\b({names})\b)")
    assert [path.name for path in PACKAGE.glob("pipeline/*.py") if imports_step.search(path.read_text())] == []


def test_extractors_know_nothing_of_the_platform():
    for path in [*PACKAGE.glob("extractors/**/*.py"), *PACKAGE.glob("text/*.py"), *PACKAGE.glob("learn/*.py")]:
        assert not re.search(r"^\s*(from|import) (duckdb|airflow|dbt|great_expectations)\b", path.read_text(), re.M), (
            path
        )
