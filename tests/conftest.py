import csv
import os
import shutil
import time
from pathlib import Path

import pytest
from hypothesis import settings

import radevents
import servers
from radevents.cli import main
from radevents.ingest.contract import conform
from radevents.ingest.files import read_files
from radevents.settings import read_settings

# Models are named by their fingerprints, so those of an earlier test run can be used again.
os.environ["RADEVENTS_CACHE"] = str(Path(__file__).parent.parent / ".pytest_cache" / "models")
os.environ["HF_HUB_OFFLINE"] = "1"  # so that the demo fetches nothing
for name in ("RADEVENTS_HOME", "RADEVENTS_DEBUG"):
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def read(folder, content, name="extract.csv", settings=""):
    """A file's rows, as the source "north" sends them."""
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "radevents.toml").write_text(settings)
    settings = read_settings(folder / "radevents.toml")
    tables = conform(lambda: read_files([folder / name], settings.source("north"), folder), "north", settings)
    return [row for table in tables for row in table.to_pylist()]


class Site:
    """A home, worked as a user would."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"

    def write(self, name, rows):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
            writer.writeheader()
            writer.writerows(rows)
        os.utime(path, (time.time() - 5,) * 2)  # so that no run waits to see whether it grows
        return path

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "radevents.toml").write_text(text)

    def command(self, *arguments):
        return main([*map(str, arguments), "--home", str(self.home)])

    def run(self, *arguments):
        return self.command("run", *arguments)

    def sql(self, query):
        with radevents.connect(self.home) as connection:
            return connection.execute(query).fetchall()

    def tables(self):
        """Everything that depends on the reports alone."""
        names = self.sql("select view_name from duckdb_views() where not internal")
        about_runs = ("runs", "quality_checks", "rejects", "report_versions", "feed_days")
        return {name: self.sql(f"from {name} order by all") for (name,) in names if name not in about_runs}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Not to be changed."""
    site = Site(tmp_path_factory.mktemp("demo"))
    assert site.command("demo") == 0
    return site


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("the workbench's tests need Chromium on PATH, for example from `apt-get install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="session")
def postgres_server():
    with servers.postgres_server() as url:
        yield url


@pytest.fixture
def postgres_database(postgres_server):
    """The URL of an empty database of the test's own."""
    with servers.postgres_database(postgres_server) as url:
        yield url


@pytest.fixture(scope="session")
def smtp_server(tmp_path_factory):
    with servers.smtp_server(tmp_path_factory.mktemp("smtp")) as server:
        yield server


@pytest.fixture
def mailbox(smtp_server):
    return servers.Mailbox(*smtp_server)
