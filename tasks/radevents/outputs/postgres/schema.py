"""Our tables in the Postgres schema: which they are, what each was last sent, and bringing their columns up to date.

Tables are altered and never replaced, so that other people's views and grants on them last. A table is ours if the
comment on its hash column says so, which survives a dump and restore. The table radevents_copy says what each holds.
"""

import re
from dataclasses import dataclass

from radevents.errors import RadeventsError
from radevents.ingest.contract import key_of
from radevents.lake.database import identifier
from radevents.lake.manifest import Manifest
from radevents.outputs.postgres.layout import HASH, STATE, Layout
from radevents.outputs.postgres.server import Server

MARK = "A hash of the row, by which radevents tells what changed in {table}. Home: {home}"
LEFT_OVER = "No longer copied. It is empty, and is kept only because a view depends on it."
TRIGGER = "radevents_note_edit"
CREATE_STATE = """
    create table {state} (
        table_name text primary key, as_of date, copied_at timestamptz, run_id text, version integer,
        recipe text, shape text, description text, is_edited boolean
    );
    comment on table {state} is 'One row per table that radevents copies here, with the version that it holds.';
    comment on column {state}.as_of is 'The day that statuses are for, as follow_ups.as_of in the warehouse.';
    comment on column {state}.copied_at is 'When the table was last brought up to date.';
    comment on column {state}.run_id is 'The last run before that.'
"""
CREATE_FUNCTION = f"""
    create or replace function {{function}}() returns trigger language plpgsql as $$
    begin
        execute format('update %I.{STATE} set is_edited = true where table_name = $1', tg_table_schema)
            using tg_table_name;
        return null;
    exception when undefined_table then
        return null;
    end $$
"""
RELATIONS = """
    select relname, col_description(c.oid, attnum)
    from pg_class c
    join pg_namespace n on n.oid = relnamespace
    left join pg_attribute on attrelid = c.oid and attname = %s
    where nspname = %s
"""
COLUMNS = """
    select attname, format_type(atttypid, atttypmod), attrelid, attnum from pg_attribute
    where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum
"""
INDEXES = """
    select array(
            select attname::text from unnest(indkey) with ordinality as k(number, place)
            join pg_attribute on attrelid = indrelid and attnum = number order by place
        ),
        indisunique, indexrelid::regclass::text, conname
    from pg_index left join pg_constraint on conindid = indexrelid and conrelid = indrelid
    where indrelid = %s::regclass
"""


@dataclass(frozen=True)
class Held:
    """What a table was last sent."""

    run_id: str | None
    version: int
    recipe: str  # a hash of all besides reports that its rows depend on
    shape: str  # a hash of what Postgres knew of its columns
    description: str  # a hash of its comments, key and indexes
    is_edited: bool  # set by a trigger when anyone else writes to it


class Schema:
    """The schema that the settings name. Opening it refuses one that another home copies to."""

    def __init__(self, server: Server, home_id: str, takes_over: bool) -> None:
        self.server, self.home_id, self.name = server, home_id, server.settings.schema_name
        self.relations = dict(server.execute(RELATIONS, [HASH, self.name]))
        self.homes = {
            table: mark[1]
            for table, comment in self.relations.items()
            if (mark := re.fullmatch(re.escape(MARK.format(table=table, home="")) + r"(\w+)", comment or ""))
        }
        if set(self.homes.values()) - {home_id} and not takes_over:
            raise RadeventsError(
                f"the schema {self.name} holds the tables of another home, or of this one before it was moved:"
                " set another schema_name, or replace them with `radevents copy --take-over`"
            )
        # Even with IF NOT EXISTS, this would need a right on the whole database.
        if not server.execute("select 1 from pg_namespace where nspname = %s", [self.name]):
            server.execute(f"create schema {identifier(self.name)}")
        if STATE not in self.relations:
            server.execute(CREATE_STATE.format(state=server.table(STATE)))
        held = f"select table_name, {', '.join(Held.__annotations__)} from {server.table(STATE)} for update"
        self.held = {table: Held(*rest) for table, *rest in server.execute(held) if self.homes.get(table) == home_id}

    def remove_all_but(self, names: list[str]) -> None:
        """A table that stayed behind would keep the patients who are forgotten later."""
        for name in sorted(self.homes.keys() - set(names)):
            table = self.server.table(name)
            if not self.server.drop_if_unused(f"drop table {table}"):
                self.server.execute(f"delete from {table}; comment on table {table} is {self.server.quote(LEFT_OVER)}")
                self._mark(name)
        self.server.execute(
            f"delete from {self.server.table(STATE)} where table_name != all({self.server.quote(names)})"
        )

    def empty(self, name: str) -> None:
        """Remove the rows of a table that cannot be kept up to date, if it is ours. The next copy sends it whole."""
        if name in self.homes:
            self.server.execute(f"delete from {self.server.table(name)}")
        self.server.execute(f"delete from {self.server.table(STATE)} where table_name = {self.server.quote(name)}")

    def prepare(self, layout: Layout, is_afresh: bool) -> Held | None:
        """Give the table its columns. If its rows cannot be trusted it is emptied, and nothing is returned."""
        server, table, held = self.server, self.server.table(layout.name), self.held.get(layout.name)
        wanted = {**{column.name: column.type for column in layout.columns}, HASH: "bigint"}
        if layout.name not in self.relations:
            server.execute(f"create table {table} ({', '.join(f'{identifier(n)} {t}' for n, t in wanted.items())})")
            return None
        if layout.name not in self.homes:
            raise RadeventsError(
                f"{self.name}.{layout.name} is someone else's, and is left alone: set another schema_name, or rename it"
            )
        server.execute(f"lock table {table} in row exclusive mode")  # readers go on, but nobody may move its rows
        if held and not is_afresh and not held.is_edited and held.shape == self._shape(layout):
            return held
        server.execute(f"delete from {table}")  # TRUNCATE would make readers wait, and show some an empty table
        present = {name: kind for name, kind, *_ in server.execute(COLUMNS, [table])}
        for name, kind in present.items():
            drop = f"alter table {table} drop column {identifier(name)}"
            if name not in wanted and not server.drop_if_unused(drop):
                server.execute(f"comment on column {table}.{identifier(name)} is {server.quote(LEFT_OVER)}")
            elif wanted.get(name, kind) != kind:
                server.execute(drop)
        for name, kind in wanted.items():
            if present.get(name) != kind:
                server.execute(f"alter table {table} add column {identifier(name)} {kind}")
        if not held or held.description != key_of(repr(layout)):
            self._drop_other_keys(layout)
        return None

    def finish(self, layout: Layout, held: Held | None, manifest: Manifest, recipe: str) -> None:
        """Once its rows are in: index it, describe it, and note what it holds."""
        server, description = self.server, key_of(repr(layout))
        self._add_indexes(layout)
        if not held or held.description != description:
            self._describe(layout)
        if not held:
            server.execute(f"analyze {server.table(layout.name)}")
        version = [manifest.run_id, manifest.version, recipe, self._shape(layout), description, False]
        values = ", ".join(
            [server.quote(layout.name), server.quote(manifest.as_of or None), "now()", *map(server.quote, version)]
        )
        server.execute(
            f"delete from {server.table(STATE)} where table_name = {server.quote(layout.name)};"
            f" insert into {server.table(STATE)} values ({values})"
        )

    def _shape(self, layout: Layout) -> str:
        """It changes when the table is restored, altered or loses its trigger, and when other columns are wanted."""
        columns = self.server.execute(COLUMNS, [self.server.table(layout.name)])
        return key_of(repr([columns, self._trigger_state(layout), [(c.name, c.source_type) for c in layout.columns]]))

    def _trigger_state(self, layout: Layout) -> list[object]:
        query = "select tgenabled from pg_trigger where tgrelid = %s::regclass and tgname = %s"
        return self.server.execute(query, [self.server.table(layout.name), TRIGGER])

    def _drop_other_keys(self, layout: Layout) -> None:
        table = self.server.table(layout.name)
        for names, is_unique, index, constraint in self.server.execute(INDEXES, [table]):
            if is_unique and tuple(names) != layout.key:
                self.server.execute(
                    f"alter table {table} drop constraint {identifier(constraint)}"
                    if constraint
                    else f"drop index {index}"
                )

    def _add_indexes(self, layout: Layout) -> None:
        table, key = self.server.table(layout.name), ", ".join(map(identifier, layout.key))
        present = [tuple(names) for names, *_ in self.server.execute(INDEXES, [table])]
        if layout.key and layout.key not in present:
            is_primary = layout.has_primary_key
            self.server.execute(
                f"alter table {table} add primary key ({key})"
                if is_primary
                else f"create unique index on {table} ({key})"
            )
        for name in layout.indexed:
            if (name,) not in present:
                self.server.execute(f"create index on {table} ({identifier(name)})")

    def _describe(self, layout: Layout) -> None:
        server, table = self.server, self.server.table(layout.name)
        comments = {f"column {table}.{identifier(column.name)}": column.comment for column in layout.columns}
        comments[f"table {table}"] = layout.comment
        server.execute(";".join(f"comment on {what} is {server.quote(text)}" for what, text in comments.items()))
        self._mark(layout.name)
        if not self._trigger_state(layout):
            server.execute(CREATE_FUNCTION.format(function=server.table(TRIGGER)))
            server.execute(
                f"create trigger {TRIGGER} after insert or update or delete or truncate on {table}"
                f" for each statement execute function {server.table(TRIGGER)}()"
            )

    def _mark(self, name: str) -> None:
        mark = self.server.quote(MARK.format(table=name, home=self.home_id))
        self.server.execute(f"comment on column {self.server.table(name)}.{HASH} is {mark}")
