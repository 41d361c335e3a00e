"""Where predictions go besides the caller: a file, a cluster's folder, a table of the source."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.files import atomic_file, check_folder, format_of, is_url
from relpipe._core.options import FilePath
from relpipe._engines.base import EXPORTED_FORMS, Engine
from relpipe._engines.sql import Sql
from relpipe._io.writers.lakehouse import CatalogSink, FolderSink
from relpipe._io.writers.write_back import WriteBack, plan_write_back
from relpipe._schema.catalog import Catalog


class Outputs:
    """Checked before the work. Each is written once: by the engine if it can, and otherwise from the DataFrame."""

    def __init__(self, catalog: Catalog, output: FilePath | None) -> None:
        self._catalog, self._output, self._returned = catalog, output, output is None
        self._file: Path | None = None
        self._folder: FolderSink | None = None
        self._table: WriteBack | None = None
        if output is None:
            return
        self._form = format_of(Path(output))
        if not is_url(output):
            self._file = Path(output).expanduser()
            check_folder(self._file)
            catalog.refuse_to_overwrite(self._file)
        elif catalog.session is None or self._form not in EXPORTED_FORMS:
            raise UsageError("-o takes a URL only with --engine spark, and one that ends in .parquet, .csv or .jsonl.")
        else:
            self._folder = FolderSink(catalog.session, str(output), self._form)

    def add_table(self, into: str | None, read: Collection[str], *, replace: bool) -> None:
        self._table = plan_write_back(self._catalog.source, into, read, replace=replace)
        self._returned &= not (self._table and isinstance(self._table.sink, CatalogSink))

    def need_rows(self, engine: Engine) -> bool:
        """Whether the predictions must be fetched, whatever the engine writes."""
        table = self._table and not isinstance(self._table.sink, CatalogSink)
        return bool(self._returned or table or (self._file and not self._can_export(engine)))

    def write_from(self, engine: Engine, select: Sql, rows: int) -> None:
        if (table := self._table) and isinstance(table.sink, CatalogSink):
            table.sink.write_select(engine, select, table.schema, table.table, replace=table.replace)
            table.report(rows)
            self._table = None
        if self._folder:
            self._folder.write_select(engine, select)
            self._done()
        elif self._file and self._can_export(engine):
            with atomic_file(self._file) as draft:
                engine.export(select, draft, self._form)
            self._done()

    def finish(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Writes what is left, and returns what the caller gets."""
        if self._table:
            self._table.write(predictions)
        if self._folder:
            self._folder.write(predictions)
            self._done()
        elif self._file:
            from relpipe._reporting.files import write_file

            write_file(predictions, self._form, self._file)
            self._done()
        return predictions if self._returned else predictions.head(0)

    def _can_export(self, engine: Engine) -> bool:
        return engine.writes_here and self._form in EXPORTED_FORMS

    def _done(self) -> None:
        self._file = self._folder = None
        log.note(f"Wrote {self._output}.")
