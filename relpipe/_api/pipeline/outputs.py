"""Where predictions go besides the caller: a file, a cluster's folder, or a table of the source."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.files import is_url
from relpipe._core.names import counted, option, quoted
from relpipe._core.options import OutputOptions
from relpipe._engines.base import EXPORTED_FORMS, Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import Keys, RunColumns
from relpipe._io.writers.lakehouse import CatalogSink, FolderSink
from relpipe._io.writers.write_back import WriteBack, plan_write_back
from relpipe._predictions.relation import Predictions
from relpipe._reporting.destination import Destination, format_of
from relpipe._schema.catalog import Catalog


class Outputs:
    """Each output is checked before the work. It is written by the engine if that can, and else from the DataFrame."""

    def __init__(self, catalog: Catalog, options: OutputOptions) -> None:
        self._source = catalog.source
        self._session = catalog.session
        self._options = options
        output = options.output
        self._in_catalog = options.into is not None and isinstance(catalog.source.sink, CatalogSink)
        self._returned = output is None and not self._in_catalog
        self._file: Destination | None = None
        self._folder: FolderSink | None = None
        self._table: WriteBack | None = None
        if is_url(output):
            if (form := format_of(str(output))) not in EXPORTED_FORMS or catalog.session is None:
                raise UsageError(
                    f"{option('output')} takes a URL only with {option('engine', 'spark')}, and one that ends in "
                    ".parquet, .csv or .jsonl."
                )
            self._folder = FolderSink(catalog.session, str(output), form)
        elif output is not None:
            self._file = Destination.of(output)
            catalog.refuse_to_overwrite(self._file)

    def check_table(self, read: Collection[str]) -> None:
        """Check `into`, once it is known which tables the task reads."""
        self._table = plan_write_back(self._source, self._options, read)

    @property
    def checks_columns(self) -> bool:
        """Whether `into` replaces a table that views read, so that its columns must suit them."""
        return bool(self._table and self._table.views)

    def check_columns(self, predictions: Predictions) -> None:
        """Check, before the fit, that the views over `into` can show predictions with these columns."""
        if self._table is None or not self._table.views:
            return
        possible = {
            name: pd.Series([0.5]) if column.classes is None else column.classes  # a number need not be whole
            for name, column in predictions.by_header.items()
            if column.name == "prediction"
        }
        self._table.check_columns(pd.DataFrame(possible).reindex(columns=predictions.header))

    def need_rows(self, engine: Engine) -> bool:
        """Return whether the predictions must be fetched, even from an engine that can write them."""
        to_database = self._table is not None and not self._in_catalog
        to_other_file = self._file is not None and not self._exports(engine)
        return self._returned or to_database or to_other_file

    def write(self, predictions: Predictions, engine: Any, keys: Keys, facts: Mapping[str, Any]) -> pd.DataFrame:
        """Write every output, and return what the caller gets: the predictions, or only their header.

        `facts` become its `attrs`. Any warning of the writing joins those among them.
        """
        select = predictions.select()
        frame = predictions.fetch(empty=select is not None and not self.need_rows(engine))
        frame.attrs.update(facts)
        with log.recorded([]) as messages:
            if table := self._table:
                name = quoted(table.table)
                if table.append:
                    keys = replace(keys, run=RunColumns(*map(predictions.header_of, ("run_at", "model_id"))))
                in_cluster = engine.handed_to(self._session, select) if select and self._in_catalog else None
                if table.write(frame, keys, in_cluster):
                    verb = "Added" if table.append else "Wrote"
                    log.lead_with(f"{verb} {counted(predictions.inferred.count, 'row')} to the table {name}.")
                else:
                    log.lead_with(f"Added nothing to the table {name}: this model's latest run there is the same.")
            self._write_files(frame, select, engine)
        frame.attrs["warnings"] = [*frame.attrs["warnings"], *log.warnings_in(messages)]
        return frame if self._returned else frame.head(0)

    def _write_files(self, frame: pd.DataFrame, select: Sql | None, engine: Engine) -> None:
        if self._folder:
            if select:
                self._folder.export(engine, select)
            else:
                self._folder.write(frame)
            log.lead_with(f"Wrote {self._options.output}.")
        elif self._file and select and self._exports(engine):
            self._file.export(engine, select)
        elif self._file:
            self._file.write(frame)

    def _exports(self, engine: Engine) -> bool:
        return self._file is not None and engine.writes_here and self._file.form in EXPORTED_FORMS
