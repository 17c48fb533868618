"""radevents demo"""

import shlex
import shutil
from argparse import Namespace

from radevents.bundled import DEMO
from radevents.cli.display import show
from radevents.cli.run_summary import run_and_summarise
from radevents.cli.second_reader import download_second_reader
from radevents.errors import RadeventsError, UsageError
from radevents.lake.database import open_warehouse
from radevents.lake.home import Home

SAMPLE = """
    select institution, modality, criticality, test, due_date from recommendations
    where test is not null order by due_date desc, report_key, sentence_no limit 8
"""


def main(options: Namespace) -> int:
    """Run the nightly job on the fictional extracts, and show some of what it found."""
    home = Home.at(options.home, default="radevents-demo")
    marker = home.private / "demo"
    if home.root.is_dir() and any(home.root.iterdir()) and not marker.exists():
        raise UsageError(
            f"{home.root} is in use, and fictional reports must not mix with real ones: choose another --home"
        )
    home.create()
    if not marker.exists():
        marker.touch()
        shutil.copyfile(DEMO / "radevents.toml", home.settings)
    shutil.copytree(DEMO / "inbox", home.inbox, dirs_exist_ok=True)
    home.inbox.chmod(0o700)
    try:
        download_second_reader()
    except RadeventsError as error:
        print(f"{error}. The demo goes on with the linear models alone.")
    if code := run_and_summarise(home):
        return code
    with open_warehouse(home) as connection:
        show(connection.sql(SAMPLE), "Some of the follow-ups that these fictional reports advise")
    where = f"--home {shlex.quote(str(home.root))}"
    print("\nTry next:")
    print(f'  radevents sql {where} "select criticality, due_date, text from recommendations limit 10"')
    print(f"  radevents serve {where}")
    print(f"  radevents status {where}")
    print(f"  radevents airflow {where}")
    print("  radevents run YOUR_EXTRACT.csv")
    return 0
