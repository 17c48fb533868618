"""The tables and views that a site's own dbt models have published."""

from collections.abc import Iterator

import pyarrow.parquet as pq

from radevents.lake.database import parquet
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest, SiteTable
from radevents.lake.parquet import write_table


def stored_as(name: str) -> str:
    """The name under which a manifest lists the file of a site's table, and its folder in published/."""
    return f"site/{name}"


def site_views(home: Home, manifest: Manifest) -> Iterator[tuple[str, SiteTable, str]]:
    """Each one's name, description and SQL. A view may read those before it."""
    for name, table in manifest.site_tables.items():
        yield name, table, table["sql"] or f"select * from {parquet(manifest.paths(home, stored_as(name)))}"


def empty_site_tables(home: Home) -> None:
    """For an erasure. Nothing tells which of their rows are about the patient, so all go, and are built again."""
    for path in home.published.glob(f"{stored_as('*')}/*.parquet"):
        write_table(path, pq.read_schema(path).empty_table())
