"""The dbt models that are published."""

import re
from functools import cache

import yaml

from radevents.bundled import DBT
from radevents.lake.schemas import SQL_TYPES
from radevents.tables import Table

REFERENCE = re.compile(r"\{\{ (ref\(|var\(|source\('\w+', )'(\w+)'\) \}\}")


@cache
def dbt_tables(materialized: str = "table") -> dict[str, Table]:
    """The dbt models that are published, as their YAML describes them."""
    arrow_types = {name: kind for kind, name in SQL_TYPES.items()}
    files = (
        yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader) for path in sorted(DBT.glob("models/*/*.yml"))
    )
    return {
        model["name"]: Table(
            model["name"],
            model["description"].strip(),
            {c["name"]: (arrow_types[c["data_type"]], c["description"].strip()) for c in model["columns"]},
        )
        for file in files
        for model in file.get("models", [])
        if "published" in (config := model.get("config", {})).get("tags", [])
        and config.get("materialized", "table") == materialized
    }


def plain_sql(model: str, **numbers: int) -> str:
    """A model that uses no Jinja but ref, source and var, for use without dbt."""
    source = next(DBT.glob(f"models/*/{model}.sql")).read_text(encoding="utf-8")
    return REFERENCE.sub(lambda found: str(numbers.get(found[2], 0)) if found[1] == "var(" else found[2], source)
