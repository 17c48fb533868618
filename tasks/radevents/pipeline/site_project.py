"""The dbt project of one home: the bundled one, with the site's own files from HOME/models/ added to it."""

import json
import shutil
from pathlib import Path

from radevents.errors import UsageError
from radevents.lake.dbt_project import Project, write_files
from radevents.lake.dbt_sources import describe_table
from radevents.lake.home import Home
from radevents.lake.views import published_tables

SUFFIXES = (".sql", ".yml", ".yaml", ".md", ".csv")
OTHER_THAN_MODELS = ("macros", "seeds", "tests")  # folders of HOME/models/ that mean to dbt what their names say
SITE = ("path:models/site", "path:seeds/site", "path:tests/site")  # selects all that the site wrote


def site_files(home: Home) -> dict[str, Path]:
    """The site's files, by their place in the project."""
    files = {}
    for path in sorted(home.site_models.rglob("*")):
        first, *rest = parts = path.relative_to(home.site_models).parts
        if path.is_file() and path.suffix in SUFFIXES and not any(part.startswith(".") for part in parts):
            if parts[:2] == ("tests", "generic"):
                files["/".join(parts)] = path
            else:
                files["/".join((first, "site", *rest) if first in OTHER_THAN_MODELS else ("models/site", *parts))] = (
                    path
                )
    return files


def assemble(home: Home, bundled: Project, folder: Path) -> list[str]:
    """Write the project into a folder. Returns the options that spare dbt from parsing the bundled part again."""
    files = dict(bundled.files)
    for name, path in site_files(home).items():
        try:
            files[name] = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8: save it as that") from None
    # So that ref() finds every published table, those that dbt does not build get a model that does nothing.
    built = {node["name"] for node in bundled.nodes.values()}
    tables = [table for name, table in published_tables().items() if name not in built]
    files |= {f"models/warehouse/{table.name}.sql": f"select * from main.{table.name}" for table in tables}
    models = [{**describe_table(table), "config": {"materialized": "in_warehouse"}} for table in tables]
    files["models/warehouse/warehouse.yml"] = json.dumps({"models": models})
    shutil.rmtree(folder, ignore_errors=True)
    write_files(folder, files)
    return ["--partial-parse-file-path", str(bundled.folder / "partial_parse.msgpack")]
