"""What the dbt project's models say about themselves: which are published, how each is stored, and its compiled SQL.

All of it is read from dbt's own manifest. dbt/README.md explains the configuration.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from radevents.errors import RadeventsError
from radevents.lake.dbt_project import DATABASE, Node, compiled_project
from radevents.lake.schemas import SQL_TYPES
from radevents.tables import Table

ARROW_TYPES = {name: kind for kind, name in SQL_TYPES.items()}
RELATION = re.compile(rf'"{DATABASE}"\."(\w+)"\."(\w+)"')  # what dbt compiles a ref or source to


@dataclass(frozen=True)
class DbtModel:
    """One model or seed of the project."""

    node: Node

    @property
    def name(self) -> str:
        """Its name in dbt and, if it is published, in the warehouse."""
        return self.node["name"]

    @property
    def folder(self) -> str:
        """staging, corpus, marts, or seeds."""
        return "seeds" if self.node["resource_type"] == "seed" else self.node["fqn"][1]

    @property
    def materialized(self) -> str:
        """table, view, per_patient, ephemeral or seed."""
        return self.node["config"]["materialized"]

    @property
    def meta(self) -> Mapping[str, Any]:
        """Its `meta` configuration."""
        return self.node["config"]["meta"]

    @property
    def is_published(self) -> bool:
        """Whether the warehouse has it under its own name."""
        return "published" in self.node["config"]["tags"]

    @property
    def adds_columns_to(self) -> str | None:
        """The extractor's table that the warehouse shows with this model's columns joined on."""
        return self.meta.get("adds_columns_to")

    @property
    def is_stored(self) -> bool:
        """Whether its rows are kept in the home as Parquet."""
        is_needed = self.is_published or self.adds_columns_to or self.meta.get("stored")
        return self.materialized == "per_patient" or (self.materialized in ("table", "seed") and bool(is_needed))

    @property
    def refs(self) -> list[str]:
        """The models that it reads."""
        return [key.split(".")[2] for key in self._parents if not key.startswith("source.")]

    @property
    def sources(self) -> list[str]:
        """The sources that it reads, as SOURCE.TABLE."""
        return [key.split(".", 2)[2] for key in self._parents if key.startswith("source.")]

    @property
    def _parents(self) -> list[str]:
        return self.node["depends_on"].get("nodes", [])

    @cached_property
    def table(self) -> Table:
        """Its columns, as its YAML declares them."""
        columns = self.node["columns"]
        if not columns or any(column["data_type"] not in ARROW_TYPES for column in columns.values()):
            kinds = ", ".join(ARROW_TYPES)
            raise RadeventsError(f"the dbt model {self.name} must declare each column with a data_type: {kinds}")
        described = {name: (ARROW_TYPES[c["data_type"]], c["description"].strip()) for name, c in columns.items()}
        return Table(self.name, self.node["description"].strip(), described)

    def column_meta(self, column: str) -> Mapping[str, Any]:
        """The `meta` configuration of one of its columns."""
        return self.node["columns"][column]["config"]["meta"]

    def sql(self, relation: Callable[[str, str], str] = "{}.{}".format) -> str:
        """The SQL that dbt compiled, for use outside dbt. `relation` says what stands for a schema's table there."""
        return RELATION.sub(lambda match: relation(*match.groups()), self.node["compiled_code"]) + "\n"


def dbt_models(variables: Mapping[str, Any] | None = None) -> dict[str, DbtModel]:
    """Every model and seed, each after those that it reads."""
    nodes = compiled_project(variables).nodes.values()
    models = {node["name"]: DbtModel(node) for node in nodes if node["resource_type"] in ("model", "seed")}
    return {model.name: model for model in with_parents(sorted(models), models)}


def with_parents(
    names: Iterable[str], models: Mapping[str, DbtModel], is_at_hand: Callable[[DbtModel], bool] = lambda _: False
) -> list[DbtModel]:
    """Those models and all that must be built for them, in the order of building. A parent at hand is left out."""
    ordered: dict[str, DbtModel] = {}

    def visit(model: DbtModel) -> None:
        for parent in map(models.__getitem__, model.refs):
            if parent.name not in ordered and not is_at_hand(parent):
                visit(parent)
        ordered[model.name] = model

    for name in names:
        visit(models[name])
    return list(ordered.values())


def sources_read(models: Iterable[DbtModel]) -> set[str]:
    """The names of the sources that any of the models reads, such as `current`."""
    return {source.split(".")[0] for model in models for source in model.sources}
