"""Apache Spark as the engine. Relations are temporary views of a session of our own, beside the caller's."""

import logging
import math
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import numpy.typing as npt
import pandas as pd
import pyarrow as pa
from py4j.protocol import Py4JError
from pyarrow import parquet
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from sqlglot import exp

from relpipe._core.errors import DataError, EngineError
from relpipe._core.names import option, quoted
from relpipe._engines import dialect, spark_blocks, sql
from relpipe._engines.base import BlockWork, Delimited, Engine, Macro, Stored, explained, select_columns, text_casts
from relpipe._engines.duckdb import DuckDB
from relpipe._engines.sessions import default_collect
from relpipe._engines.sql import Sql

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.variable.substitute": "false",  # or ${name} in a user's value would be replaced
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    # A broadcast passes through the driver, and an estimated size can be a hundredth of the measured one.
    "spark.sql.autoBroadcastJoinThreshold": "512KB",
    "spark.sql.adaptive.autoBroadcastJoinThreshold": "10MB",
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "64MB",  # spares sorting the links in every round
    "spark.sql.execution.arrow.localRelationThreshold": "1MB",
    # A Python worker can hang as it writes Arrow. No block takes nearly so long.
    "spark.sql.execution.pyspark.udf.idleTimeoutSeconds": "600",
    "spark.sql.execution.pyspark.udf.killOnIdleTimeout": "true",
}
# A small source is done sooner without compiling code, inferring filters, or planning again between stages.
_IF_SMALL = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
}
_SMALL_SOURCE = 1_000_000  # bytes
_LARGE_SOURCE = 20_000_000  # bytes
_TYPES = {"int": "INTEGER", "string": "VARCHAR", "binary": "BLOB", "timestamp_ntz": "TIMESTAMP", "void": "VARCHAR"}
_SENT_AS_TEXT = "U?HUGEINT|UBIGINT|UUID|ENUM|TIME$|INTERVAL|JSON"
_FORMS = {"parquet": ("parquet", ","), "csv": ("csv", ","), "tsv": ("csv", "\t"), "jsonl": ("json", ",")}
_PLAIN_CSV = {"escape": '"', "ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False, "header": True}

Name = tuple[str, str]


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raise the Spark errors of the block as relpipe's own."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = str(error)
        if "maxResultSize" in text:
            raise DataError(
                f"the result is larger than the driver may collect. Raise {option('max_collect')} "
                "(in your own session, spark.driver.maxResultSize), or ask for less."
            ) from error
        if "idle timeout" in text:
            raise EngineError(
                "A Python worker on Spark has stopped answering, and was ended. Run it again, or leave out the engine."
            ) from error
        causes = re.findall(r"(?m)^(?:Caused by)?: [\w.$]+: (.*)", text)
        raise EngineError((causes[-1] if causes else text).partition("SQLSTATE")[0]) from error


class Spark(Engine):
    """The engine that runs statements on Spark, after translating them from DuckDB's dialect."""

    distributed = True

    def __init__(self, session: Any, collect_limit: int | str | None) -> None:
        super().__init__()
        self.collect_limit = int(collect_limit or default_collect())
        self.writes_here = session.sparkContext.master.startswith("local")
        self._session = session.newSession()
        self._if_large = {name: session.conf.get(name) for name in _IF_SMALL}
        self._configure(_SETTINGS | self._if_large)
        self._size = 0.0  # of the tables so far, in bytes. That of a table elsewhere is not known, and counts as large
        self._views: dict[Name, str] = {}
        self._stored: dict[str, Any] = {}  # by view, the RDDs or the folders that hold tables
        self._global_views: list[str] = []
        self._macros: dict[str, Macro] = {}
        self._search = ["main"]
        self._bytes_read = 0  # from this machine's files
        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):  # they print what is also raised
            PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)

    def run(self, statement: Sql) -> None:
        """Run CREATE and DROP statements. A schema is only a prefix here, so creating one does nothing."""
        for node in dialect.parse(statement):
            kind = node.args.get("kind")
            if isinstance(node, exp.Drop):
                [table] = node.find_all(exp.Table)
                schema = (table.db or table.name).casefold()
                for name in [name for name in self._views if name[0] == schema] if kind == "SCHEMA" else [_name(table)]:
                    self._forget(name)
            elif isinstance(node, exp.Create) and kind in ("TABLE", "VIEW") and node.expression:
                self._define(_name(node.this), self._select(node.expression), keep=kind == "TABLE")
            elif not (isinstance(node, exp.Create) and kind == "SCHEMA"):
                raise EngineError(f"On Spark, relpipe runs no {node.key.upper()} statement")

    def rows(self, select: Sql) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self._fetch(select).columns), strict=True))

    def record(self, select: Sql) -> dict[str, Any]:
        [row] = self._fetch(select).to_pylist()
        return {name: tuple(value.values()) if isinstance(value, dict) else value for name, value in row.items()}

    def arrays(self, select: Sql) -> dict[str, npt.NDArray[Any]]:
        found = self._fetch(select)
        return {name: found[name].to_numpy() for name in found.column_names}

    def frame(self, select: Sql) -> pd.DataFrame:
        """Fetch a result through DuckDB, so that it has the same pandas types on either engine."""
        found = self._fetch(select)
        fields = (it.with_type(pa.timestamp("us")) if pa.types.is_timestamp(it.type) else it for it in found.schema)
        with closing(DuckDB()) as local, local.registered(found.cast(pa.schema(fields))) as relation:
            return local.frame(sql.select_all(relation))

    def columns(self, relation: Sql) -> dict[str, str]:
        return {name: _type(kind) for name, kind in self._query(sql.select_all(relation)).dtypes}

    def view(self, relation: Sql, select: Sql) -> None:
        self._define(_name(exp.to_table(relation, "duckdb")), self._query(select), keep=False)

    def materialize(self, relation: Sql, select: Sql) -> None:
        self._define(_name(exp.to_table(relation, "duckdb")), self._query(select), keep=True)

    def map_blocks(self, relation: Sql, inputs: Sequence[Sql], work: BlockWork) -> None:
        frames = [self._query(sql.text("select * from {it} as own", it=it)) for it in inputs]
        self._define(
            _name(exp.to_table(relation, "duckdb")), spark_blocks.mapped(self._session, frames, work), keep=True
        )

    def missing_for_blocks(self) -> str | None:
        try:
            with translated_errors():
                return spark_blocks.missing_on_executors(self._session)
        except EngineError:
            return "this version of Python"

    def load(self, relation: Sql, read: Callable[[Engine], None], stored: Stored | None) -> None:
        """Create a source's table. What the executors cannot read themselves is read here, and sent to them."""
        name = _name(exp.to_table(relation, "duckdb"))
        if stored and stored.is_plain():
            with explained(f"Spark cannot read the table {quoted(name[1])}", "Check it."), translated_errors():
                how = stored.delimited and stored.delimited()
                frame = self._read(stored, how)
                size = _size_of_local_files(frame) if self.writes_here else 0
                self._bytes_read += size
                self._grow(size or math.inf)
                self._define(name, frame, keep=True)
            if how:
                how.inspect(self, relation)
            return
        with closing(DuckDB()) as local, local.scratch(".parquet") as file:
            read(local)
            types = local.columns(relation)
            casts = text_casts(column for column, kind in types.items() if re.match(_SENT_AS_TEXT, kind))
            local.export(select_columns(relation, types, casts), file, "parquet")
            self._grow(file.stat().st_size)
            with translated_errors():
                self._define(name, self._session.createDataFrame(parquet.read_table(file)), keep=True)

    def export(self, select: Sql, path: Path, form: str) -> None:
        """Write a result as one file, which a single executor writes."""
        folder = self._folder.path / f"export_{next(self._serial)}"
        save(self._query(select).coalesce(1), str(folder), form)
        with next(folder.glob("part-*")).open("rb") as part, path.open("wb") as file:
            shutil.copyfileobj(part, file)
        shutil.rmtree(folder)

    def handed_to(self, session: Any, select: Sql) -> Any:
        """Return a result as a DataFrame of the caller's session."""
        return self._share_with(self._query(select), session)

    def macro(self, name: str, body: Macro) -> None:
        self._macros[name] = body

    @contextmanager
    def registered(self, frame: pd.DataFrame) -> Iterator[Sql]:
        name = ("main", f"relpipe_frame_{next(self._serial)}")
        with translated_errors():
            self._define(name, from_pandas(self._session, frame), keep=False)
        try:
            yield sql.name(*name)
        finally:
            self._forget(name)

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[None]:
        assert not keep, "Spark has no transactions, and can only forget what a block made"
        before, stored, self._stored = dict(self._views), self._stored, {}
        try:
            yield
        finally:
            for view in list(self._stored):
                self._free(view)
            self._views, self._stored = before, stored

    @contextmanager
    def searching(self, schema: str | None) -> Iterator[None]:
        self._search = [(schema or "main").casefold(), "main"]
        try:
            yield
        finally:
            self._search = ["main"]

    def statement_kinds(self, script: str) -> list[str]:
        return ["SELECT" if isinstance(node, exp.Query) else node.key.upper() for node in dialect.parse(script)]

    def in_own_dialect(self, select: Sql) -> str:
        [statement] = dialect.parse(select)
        for table in statement.find_all(exp.Table):
            table.set("db", None)
        # A session replaces ${name} even inside quotes, and only a text has a way to escape it.
        for name in (node.name for node in statement.find_all(exp.Identifier) if "${" in node.name):
            raise DataError(f"Spark SQL would take the name {quoted(name)} for a variable. Rename it.")
        return dialect.for_spark(statement).replace("${", "$\\{")

    def close(self) -> None:
        with suppress(Exception):  # the caller may have stopped Spark already
            for view in list(self._stored):
                self._free(view)
            while self._global_views:
                self._session.catalog.dropGlobalTempView(self._global_views.pop())
        super().close()

    def _configure(self, settings: Mapping[str, str]) -> None:
        for name, value in settings.items():
            self._session.conf.set(name, value)

    def _grow(self, size: float) -> None:
        """Count one more table, and choose the settings for all so far."""
        self._size += size
        self._configure(_IF_SMALL if self._size <= _SMALL_SOURCE else self._if_large)

    def _fetch(self, select: Sql) -> pa.Table:
        with translated_errors():
            return self._query(select).toArrow()

    def _query(self, script: Sql) -> Any:
        *before, last = dialect.parse(script)
        for statement in before:
            self.run(Sql(statement.sql("duckdb")))
        return self._select(last)

    def _select(self, statement: Any) -> Any:
        """Return the DataFrame of a parsed SELECT, with macros expanded and names replaced by their views."""
        for table in [node for node in statement.find_all(exp.Table) if isinstance(node.this, exp.Anonymous)]:
            if (macro := self._macros.get(table.this.name.lower())) and len(table.this.expressions) == 3:
                source, *columns = (argument.name for argument in table.this.expressions)
                [body] = dialect.parse(macro(sql.name(*source.split(".")), *map(sql.name, columns)))
                table.replace(exp.Subquery(this=body, alias=table.args.get("alias")))
        defined = {cte.alias.casefold() for cte in statement.find_all(exp.CTE)}
        for table in [node for node in statement.find_all(exp.Table) if isinstance(node.this, exp.Identifier)]:
            if table.db or table.name.casefold() not in defined:
                names = [_name(table)] if table.db else [(schema, table.name.casefold()) for schema in self._search]
                view = next((self._views[name] for name in names if name in self._views), None)
                if view is None:
                    raise EngineError(f"Table with name {table.name} does not exist")
                alias = table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name, quoted=True))
                table.replace(exp.Table(this=exp.to_identifier(view), alias=alias, joins=table.args.get("joins")))
        with translated_errors():
            return self._session.sql(dialect.for_spark(statement))

    def _define(self, name: Name, frame: Any, *, keep: bool) -> None:
        """Name a DataFrame. With `keep`, checkpoint it to cut its lineage: reliably if the context has a folder.

        On one machine, a large source's tables become Parquet instead, since as rows they would crowd the heap.
        """
        view = f"relpipe_{next(self._serial)}"
        with translated_errors():
            if keep and self._bytes_read > _LARGE_SOURCE and not any("void" in kind for _, kind in frame.dtypes):
                self._stored[view] = folder = self._folder.path / view
                frame.write.parquet(folder.as_uri(), compression="lz4_raw")
                frame = self._session.read.schema(frame.schema).parquet(folder.as_uri())
            elif keep:
                reliable = self._session.sparkContext.getCheckpointDir()
                frame = frame.checkpoint() if reliable else frame.localCheckpoint()
                self._stored[view] = frame._jdf.queryExecution().analyzed().rdd()
            frame.createTempView(view)
        self._forget(name)
        self._views[name] = view

    def _forget(self, name: Name) -> None:
        if (view := self._views.pop(name, None)) in self._stored:
            self._free(view)

    def _free(self, view: str) -> None:
        if isinstance(held := self._stored.pop(view), Path):
            shutil.rmtree(held)
        else:
            held.context().unpersistRDD(held.id(), False)  # `unpersist` would log a warning for each

    def _share_with(self, frame: Any, session: Any) -> Any:
        """Pass a DataFrame to another session through a global view, which is all that two sessions share."""
        self._global_views.append(name := f"relpipe_{uuid.uuid4().hex}")
        frame.createGlobalTempView(name)
        return session.table(f"global_temp.{name}")

    def _read(self, stored: Stored, how: Delimited | None) -> Any:
        if stored.form == "frame":
            return self._share_with(stored.place, self._session)
        path = re.sub(r"([][{}*?\\])", r"\\\1", str(stored.place))  # a path is a pattern to Spark
        if how is None:
            return self._session.read.parquet(path, mergeSchema=True)
        names = [f"`{name.replace('`', '``')}`" for name in how.columns]
        options = {"sep": how.separator, "encoding": how.encoding, "multiLine": True, "enforceSchema": False}
        options |= {**_PLAIN_CSV, "ignoreLeadingWhiteSpace": True, "ignoreTrailingWhiteSpace": True}
        rows = self._session.read.csv(path, ", ".join(f"{name} string" for name in names), mode="FAILFAST", **options)
        return rows.where(f"coalesce({', '.join(names)}) is not null")


def from_pandas(session: Any, frame: pd.DataFrame) -> Any:
    """Send a pandas DataFrame to a session, as Arrow."""
    return session.createDataFrame(pa.Table.from_pandas(frame, preserve_index=False))


def save(frame: Any, folder: str, form: str) -> None:
    """Save a DataFrame as a folder of part files, which the executors write."""
    kind, separator = _FORMS[form]
    with translated_errors():
        frame.write.save(folder, kind, sep=separator, **_PLAIN_CSV)


def _size_of_local_files(frame: Any) -> int:
    """Return the bytes of the files on this machine that a DataFrame reads."""
    urls = map(urlparse, frame.inputFiles())
    paths = [Path(unquote(url.path)) for url in urls if url.scheme == "file"]
    return sum(path.stat().st_size for path in paths)


def _name(table: Any) -> Name:
    return (table.db or "main").casefold(), table.name.casefold()


def _type(kind: str) -> str:
    if kind.startswith("array<"):
        return f"{_type(kind[6:-1])}[]"
    return _TYPES.get(kind, kind.upper())
