"""A comment or a rename keeps an extractor's fingerprint, and a change of behaviour does not."""

import pytest

from radevents.extractors.source_version import code_version, data_version

SOURCES = {
    "model.py": '''"""Finds sizes."""
import numpy as np
from package.limits import LARGEST, clip
from package.other import SMALLEST
SIZES = Table("sizes", "One row per size.", {"size_mm": (FLOAT, "The size.")})

class Model:
    def apply(self, first: int, second: int):
        found = np.maximum(first, second) - first  # the gap
        self.last = found
        if found < SMALLEST:
            raise ValueError("too small")
        return clip(self.last, top=LARGEST, bottom=1)
''',
    "limits.py": "LARGEST = 9\nSMALLEST = 1\ndef clip(value, top, bottom):\n    found = min(value, top)\n    return max(found, bottom)\n",  # noqa: E501
    "other.py": "SMALLEST = 2\nLARGEST = 50\n",
    "unused.py": "UNUSED = 3\n",
}


def version(folder, *changes):
    (package := folder / "package").mkdir(parents=True)
    for name, source in SOURCES.items():
        for old, new in changes:
            name, source = name.replace(old, new), source.replace(old, new)
        (package / name).write_text(source)
    return code_version([package / "model.py"], package)


@pytest.mark.parametrize(
    "changes",
    [
        [("# the gap", "# the difference\n")],
        [('"""Finds sizes."""', "")],
        [("first: int", "first: float")],
        [("One row per size.", "A row for each size."), ("The size.", "Its size.")],
        [("too small", "the size is too small")],
        [("found = min", "capped = min"), ("max(found", "max(capped")],
        [("clip", "bounded"), ("top", "upper"), ("LARGEST", "MOST"), (".last", ".latest")],
        [("limits", "zz_bounds")],
        [("import numpy as np", "import numpy as numpy"), ("np.", "numpy.")],
        [("UNUSED = 3", "UNUSED = 4")],
    ],
)
def test_a_comment_or_a_rename_keeps_the_version(tmp_path, changes):
    assert any(old in source for source in SOURCES.values() for old, _ in changes)
    assert version(tmp_path / "a") == version(tmp_path / "b", *changes)


@pytest.mark.parametrize(
    "changes",
    [
        [("LARGEST = 9", "LARGEST = 8")],
        [("np.maximum", "np.minimum")],
        [("- first", "- second")],
        [("found <", "found <=")],
        [("top=LARGEST, bottom=1", "bottom=LARGEST, top=1")],
        [("top, bottom)", "bottom, top)"), ("(value, top)", "(value, bottom)"), ("(found, bottom)", "(found, top)")],
        [("import LARGEST, clip", "import clip"), ("import SMALLEST", "import LARGEST, SMALLEST")],
        [("size_mm", "size_cm")],
        [("(FLOAT,", "(INT,")],
        [("        return clip", "            return clip")],
    ],
)
def test_a_change_of_behaviour_changes_it(tmp_path, changes):
    assert version(tmp_path / "a") != version(tmp_path / "b", *changes)


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("rules.toml", ["days = 30", "# A month.\ndays=30", "days = 31"]),
        ("starter/trees.txt", ["No [edema|A]", "# Fictional.\nNo [edema|A]\n", "No [edema|A absent]"]),
        ("starter/reports.txt", ["===|||\n# 1 cyst", "Fictional.\n===|||\n# 1 cyst", "===|||\n# 2 cyst"]),
    ],
)
def test_data_counts_without_its_comments(tmp_path, name, texts):
    (tmp_path / "starter").mkdir()
    plain, commented, changed = ((tmp_path / name).write_text(t) and data_version([tmp_path / name]) for t in texts)
    assert plain == commented != changed
