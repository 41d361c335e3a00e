"""Where predictions go besides the caller: a file, a cluster's folder, or a table of the source."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relpipe._backends.base import Predictions
from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.files import is_url
from relpipe._core.names import counted, distinct_names, option, quoted
from relpipe._core.options import OutputOptions
from relpipe._engines.base import EXPORTED_FORMS, Engine
from relpipe._features.plan import Plan
from relpipe._graph.dataset import Dataset
from relpipe._io.source import Keys
from relpipe._io.writers.lakehouse import CatalogSink, FolderSink
from relpipe._io.writers.write_back import WriteBack, plan_write_back
from relpipe._reporting.destination import CLASS_NAMES, Destination, format_of
from relpipe._schema.catalog import Catalog
from relpipe._targets.classes.scoring import ClassTarget


class Outputs:
    """Each output is checked before the work. It is written by the engine if that can, and else from the DataFrame."""

    def __init__(self, catalog: Catalog, options: OutputOptions) -> None:
        self._source, self._session, self._options, output = catalog.source, catalog.session, options, options.output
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

    def check_columns(self, dataset: Dataset, extra: Sequence[str], top: int | None) -> None:
        """Check, before the fit, that the views over `into` can show the predictions, which have `extra` columns."""
        if self._table is None or not self._table.views:
            return
        target = dataset.plan.target.type
        columns = target.column_names()
        predicted: Any = [0.5]  # a number need not be whole
        if isinstance(target, ClassTarget):
            predicted = dataset.plan.target.classes["value"]
            if top:
                columns = list(target.ranked_columns(np.zeros((0, len(target.classes))), top))
        reasons = ["reasons"] if self._options.explain else []
        header = distinct_names([*dataset.plan.rows.key_names, *columns, *reasons, *extra])
        self._table.check_columns(pd.DataFrame({"prediction": predicted}).reindex(columns=header))

    def need_rows(self, engine: Engine) -> bool:
        """Return whether the predictions must be fetched, even from an engine that can write them."""
        return bool(
            self._returned
            or self._options.top
            or self._options.explain
            or self._options.append
            or (self._table and not self._in_catalog)
            or (self._file and not self._exports(engine))
        )

    def write(self, predictions: Predictions, dataset: Dataset) -> pd.DataFrame:
        """Write every output, and return what the caller gets: the predictions, or only their header."""
        frame = predictions.frame
        if names := dataset.plan.target.names:
            frame.attrs[CLASS_NAMES] = names
        with log.recorded([]) as messages:
            if self._table:
                self._write_table(self._table, predictions, dataset)
            self._write_files(predictions, dataset.views.engine)
        frame.attrs["warnings"] = [*frame.attrs.get("warnings", ()), *log.warnings_in(messages)]
        return frame if self._returned else frame.head(0)

    def _write_table(self, table: WriteBack, predictions: Predictions, dataset: Dataset) -> None:
        frame, name = predictions.frame, quoted(table.table)
        engine: Any = dataset.views.engine
        in_cluster = None
        if predictions.select and self._in_catalog:
            in_cluster = engine.handed_to(self._session, predictions.select)
        if table.write(frame, _keys(dataset.plan, list(frame.columns)), in_cluster):
            verb = "Added" if table.append else "Wrote"
            log.lead_with(f"{verb} {counted(predictions.rows, 'row')} to the table {name}.")
        else:
            log.lead_with(f"Added nothing to the table {name}: this model's latest run there is the same.")

    def _write_files(self, predictions: Predictions, engine: Engine) -> None:
        frame, select = predictions.frame, predictions.select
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


def _keys(plan: Plan, header: Sequence[str]) -> Keys:
    """Return the key of the predictions, and which of their columns hold keys of the source."""
    table, count = plan.rows.origin, len(plan.rows.key_names)
    origins = dict(zip(header, table.primary_key, strict=False))
    predicts_key = any(key.columns == (plan.target.column,) for key in table.source.foreign_keys)
    if predicts_key and not plan.forecast and not plan.target.numbers:
        classes = (name for name in header[count:] if re.fullmatch(r"(label|prediction)(_\d+)?", name))
        origins |= dict.fromkeys(classes, plan.target.column)
    return Keys(tuple(header[:count]), table.source.qualified, origins, table.primary_key == table.source.primary_key)
