"""Assemble the dbt project, have dbt compile it once, and keep the result in the user's cache.

The project is the bundled `dbt/` folder, with the generated sources, a profile, and a home's variables. Its folder is
named by a hash of all that, so a cached one is never stale. It holds nothing about any patient.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from radevents.bundled import DBT
from radevents.cache import cache_folder
from radevents.errors import RadeventsError
from radevents.extractors.store import digest
from radevents.ingest.contract import ARRIVALS, READERS_CELLS
from radevents.lake.database import WORKING
from radevents.lake.dbt_sources import declare_sources
from radevents.lake.home import replacing
from radevents.lake.schemas import REPORT_VERSIONS
from radevents.vocabulary import COLUMNS, VOCABULARY

DATABASE = "build"  # dbt builds in build.duckdb, in the folder that it is run in
NO_TELEMETRY = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
CONTRACT_VARS = {
    "extract_columns": [name for name in (*COLUMNS, *READERS_CELLS) if name in ARRIVALS.columns],
    "version_columns": list(REPORT_VERSIONS.columns),
    "addendum_heading": VOCABULARY["addenda"]["heading"],
}
Node = dict[str, Any]  # a model or test, as dbt's manifest.json has it


@dataclass(frozen=True)
class Project:
    """A dbt project that dbt has parsed and compiled."""

    folder: Path
    files: Mapping[str, str]  # path within the folder -> content
    version: str  # changes with anything that can change a mart's rows
    nodes: Mapping[str, Node]

    @property
    def sources(self) -> set[str]:
        """The sources that any model or test reads, as SOURCE.TABLE."""
        return {".".join(source) for node in self.nodes.values() for source in node.get("sources", [])}


def compiled_project(variables: Mapping[str, Any] | None = None) -> Project:
    """The project, with these values for its `vars`. Only the first use of a version runs dbt."""
    return _compiled_project(DBT, cache_folder().absolute(), json.dumps(variables or {}, sort_keys=True))


def dbt_options(project: Path, build: Path) -> list[str]:
    """The options that point dbt at a project, and keep all that it writes in the folder of a build."""
    places = {"project-dir": project, "profiles-dir": project, "target-path": build / "target", "log-path": build}
    options = [part for name, path in places.items() for part in (f"--{name}", str(path))]
    # dbt's log file repeats the database's messages, which may quote a report.
    return [*options, "--profile", "radevents", "--target", "run", "--log-level-file", "none"]


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Write a project's files into a folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")


@cache
def _compiled_project(bundled: Path, cached: Path, variables: str) -> Project:
    paths = [path for part in ("models", "macros", "seeds", "tests") for path in sorted(bundled.glob(f"{part}/**/*.*"))]
    files = {path.relative_to(bundled).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    settings = yaml.safe_load((bundled / "dbt_project.yml").read_text(encoding="utf-8"))
    settings["vars"] |= {**CONTRACT_VARS, **json.loads(variables)}
    files["dbt_project.yml"] = yaml.safe_dump(settings)
    marts_version = digest(part for file in files.items() for part in file)
    marts = [path.stem for path in paths if path.suffix == ".sql" and path.is_relative_to(bundled / "models/marts")]
    files["models/generated_sources.yml"] = json.dumps(declare_sources(marts))  # JSON is YAML too
    files["profiles.yml"] = json.dumps(_profile())
    name = "dbt-" + digest([*files, *files.values(), version("dbt-core"), version("dbt-duckdb")])
    try:
        folder = _compile(cached / "dbt" / name, files)
    except OSError:
        folder = _compile(Path(_folder_of_this_process().name) / name, files)
    return Project(folder, files, marts_version, json.loads((folder / "nodes.json").read_text(encoding="utf-8")))


@cache
def _folder_of_this_process() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="radevents-")


def _profile() -> dict[str, Any]:
    """It names no folder, since dbt parses everything again when the profile differs from last time."""
    output = {"type": "duckdb", "path": f"{DATABASE}.duckdb", "keep_open": False, "config_options": WORKING}
    return {"radevents": {"target": "run", "outputs": {"run": output}}}


def _compile(folder: Path, files: Mapping[str, str]) -> Path:
    """In a process of its own, so that a program that only needs the compiled SQL never loads dbt."""
    if (folder / "nodes.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "compiling.lock"), tempfile.TemporaryDirectory() as scratch:
        if not (folder / "nodes.json").exists():
            write_files(folder, files)
            command = [sys.executable, "-P", "-c", "import gc; gc.disable(); from dbt.cli.main import cli; cli()"]
            command += ["compile", "--select", "resource_type:model", "--indirect-selection", "empty"]
            command += ["--no-populate-cache", "--log-level", "error", "--no-use-colors"]
            environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
            command += dbt_options(folder, Path(scratch))
            done = subprocess.run(command, env=environment | NO_TELEMETRY, cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                raise RadeventsError(f"dbt could not compile its project: {done.stdout}{done.stderr}".strip())
            target = Path(scratch) / "target"
            (folder / "partial_parse.msgpack").write_bytes((target / "partial_parse.msgpack").read_bytes())
            with replacing(folder / "nodes.json") as draft:
                draft.write_text(json.dumps(json.loads((target / "manifest.json").read_bytes())["nodes"]))
    return folder
