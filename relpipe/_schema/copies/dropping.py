"""Leaving rows out of a staged table, and out of its written text alike."""

from dataclasses import replace

from relpipe._core import log
from relpipe._core.names import counted, distinct_names, listed, quoted
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema import schema_file
from relpipe._schema.copies.repeats import Copies, comparable
from relpipe._schema.profiles import profiles
from relpipe._schema.staging import WRITTEN_SCHEMA, StagedTable

_MOST_NAMES = 3  # of columns, in a warning


def drop(engine: Engine, table: StagedTable, copies: Copies) -> None:
    """Keep the last of each row's copies, note where they disagreed, and warn."""
    rows = _Rows(engine, table)
    columns = copies.row_id.columns
    row_id = table.key(columns)
    same = [row_id, *(comparable(table, name) for name in copies.compared if copies.must_be_equal)]
    rank = sql.text(
        "case when {id} is null then 1 else row_number() over (partition by {same} order by {order}) end",
        id=row_id,
        same=sql.commas(same),
        order=sql.commas(_last_first(copies, rows.position)),
    )
    before = table.rows
    rows.rank_by(rank)
    for name in copies.differing:
        value = comparable(table, name)
        select = sql.step("copies/disputed", ranked=rows.ranked, id=row_id, value=value, rank=rows.rank)
        for (disputed,) in engine.rows(select):
            table.disputed[name] = f"{listed(columns)} has the duplicate value {quoted(disputed)}"
    rows.keep_first()
    warning = (
        f"Left out of {quoted(table.name)}: {counted(before - table.rows, 'row')} with the same {listed(columns)} as "
        "another, as where exports overlap."
    )
    if copies.differing:
        warning += f" Some copies differ in {listed(copies.differing, _MOST_NAMES)}, and the last is kept."
    line = f"`primary_key = []` under [tables.{schema_file.key(table.name)}] in {schema_file.FILE_NAME}"
    log.warn(f"{warning} If every row counts, set {line}.")


def _last_first(copies: Copies, position: Sql) -> list[Sql]:
    """Order copies by the time of their export, then by how much is filled in, and then by their place."""
    order = [sql.text("{stamp} desc nulls last", stamp=sql.name(name)) for name in copies.stamps]
    if copies.differing:
        blanks = (sql.text("case when {it} is null then 1 else 0 end", it=sql.name(name)) for name in copies.differing)
        order.append(sql.joined(" + ", blanks))
    return [*order, sql.text("{position} desc", position=position)]


def drop_orphans(engine: Engine, records: StagedTable, parent: StagedTable, key: ForeignKey) -> None:
    """Leave out the records that were held by rows which are gone."""
    rank = sql.text(
        "case when {holder} in (select {number} from {parent}) then 1 else 2 end",
        holder=records.key(key.columns),
        number=parent.key(key.referenced_columns),
        parent=parent.relation,
    )
    rows = _Rows(engine, records)
    rows.rank_by(rank)
    rows.keep_first()


class _Rows:
    """A table's typed columns and its written text side by side, under names that differ."""

    def __init__(self, engine: Engine, table: StagedTable) -> None:
        self._engine = engine
        self._table = table
        written = sorted(table.written)
        names = distinct_names([*table.profiles, *(f"{name} as written" for name in written), "_position", "_rank"])
        *aliases, position, rank = names[len(table.profiles) :]
        self._aliases = dict(zip(written, aliases, strict=True))
        self.position = sql.name(position)
        self.rank = sql.name(rank)
        self.ranked = sql.name(WRITTEN_SCHEMA, f"{table.name} with copies")

    def rank_by(self, rank: Sql) -> None:
        """Store all rows with a rank, as the table `ranked`."""
        engine = self._engine
        table = self._table
        typed = sql.commas(sql.aliased(sql.name("typed", name), name) for name in table.profiles)
        texts = [sql.aliased(sql.name("written", name), alias) for name, alias in self._aliases.items()]
        select = sql.text(
            "select *, {value} as {rank} from (select {columns}, {serial} as {position} from {rows}) as numbered",
            value=rank,
            rank=self.rank,
            columns=sql.commas([typed, *texts]),
            serial=sql.text("0" if engine.distributed else "row_number() over ()"),
            position=self.position,
            rows=table.with_written,
        )
        engine.materialize(self.ranked, select)

    def keep_first(self) -> None:
        """Make the table and its text from the rows of rank 1, and profile it again."""
        engine = self._engine
        table = self._table
        kept = self.ranked
        select = "select * from {ranked} where {rank} = 1"
        if not engine.distributed:
            select += " order by {position}"
        engine.materialize(kept, sql.text(select, ranked=self.ranked, rank=self.rank, position=self.position))
        typed = sql.commas(map(sql.name, table.profiles))
        engine.materialize(table.relation, sql.text("select {typed} from {kept}", typed=typed, kept=kept))
        if self._aliases:
            texts = sql.commas(sql.aliased(sql.name(alias), name) for name, alias in self._aliases.items())
            engine.materialize(table.written_relation, sql.text("select {texts} from {kept}", texts=texts, kept=kept))
        engine.run(sql.text("drop table {kept}", kept=kept))
        table.rows = engine.count(table.relation)
        for name, profile in profiles(engine, table.relation, engine.columns(table.relation), table.rows).items():
            table.profiles[name] = replace(profile, placeholders=table.profiles[name].placeholders)
