"""What makes a night quick changes none of its results."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from radevents.pipeline import extract
from radevents.pipeline.imports import imported_when_used

COMMAND = Path(sys.executable).with_name("radevents")
ADVICE = "There is a {} mm nodule in the right upper lobe. Recommend chest CT in 3 months."


def exam(number, text, **cells):
    day = f"{1990 + number // 4}-{number % 4 * 3 + 1:02d}-01"
    return {"report_id": str(number), "patient_id": "p", "report_time": day, "exam": "CT chest", "text": text, **cells}


def test_a_module_is_imported_only_when_it_is_used(tmp_path, monkeypatch):
    (tmp_path / "seldom_used.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    with imported_when_used("seldom_used"):
        import seldom_used
    assert "seldom_used" not in sys.modules
    assert seldom_used.ANSWER == sys.modules.pop("seldom_used").ANSWER == 42


@pytest.mark.parametrize(("mode", "is_kept"), [(0o700, True), (0o777, False)])
def test_bytecode_is_kept_in_the_cache_unless_others_can_write_there(tmp_path, mode, is_kept):
    (tmp_path / "great_expectations.py").touch()  # an installation with no bytecode
    (folder := tmp_path / "cache/bytecode").mkdir(parents=True)
    folder.chmod(mode)
    environment = {**os.environ, "RADEVENTS_CACHE": str(folder.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("PYTHONPYCACHEPREFIX", None)
    program = "from radevents.cache import keep_bytecode; keep_bytecode(); import great_expectations"
    subprocess.run([sys.executable, "-c", program], env=environment, cwd=tmp_path, check=True)
    assert bool(list(folder.rglob("great_expectations.*.pyc"))) == is_kept
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.slow
def test_a_long_history_and_a_giant_correction_keep_their_follow_ups(site, monkeypatch):
    """The first night is extracted in several batches, and the second in the command's second process."""
    monkeypatch.setattr(extract, "CHARACTERS_AT_ONCE", 4000)
    history = [exam(number, ADVICE.format(7), status="final") for number in range(120)]
    giant = exam(130, " ".join(ADVICE.format(4 + number / 10) for number in range(100)), patient_id="q", status="final")
    assert site.run(site.write("a.csv", [*history, giant])) == 0
    completions = """
        select advising.report_id::int, completing.report_id::int
        from follow_ups join reports as advising using (report_key)
        join reports as completing on completed_by = completing.report_key order by all
    """
    assert site.sql(completions) == [(number, number + 1) for number in range(119)]
    steps = "select follow_up_key, size_mm, advice_version from follow_ups order by all"
    before = site.sql(steps)
    corrected = {**giant, "status": "corrected", "text": f"No effusion. {giant['text']}"}
    subprocess.run([COMMAND, "run", site.write("b.csv", [corrected]), "--home", site.home, "--workers=2"], check=True)
    assert site.sql("select count(*) from reports where text like 'No effusion%'") == [(1,)]
    assert site.sql(steps) == before and len(before) == 220
