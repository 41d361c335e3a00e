"""The views of a question of pairs, in a query and in a workspace. Each is filled only when it is needed."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from relpipe._analysis.query import Query
from relpipe._api.pipeline.pairs import PairPipeline
from relpipe._api.pipeline.queries import refuse_held_out
from relpipe._core import log
from relpipe._core.durations import from_day
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._io.source import Place
from relpipe._persistence import workspace
from relpipe._predictions import views
from relpipe._predictions.lists import no_lists
from relpipe._predictions.views import CANDIDATES, FEATURES
from relpipe._validation.pairs.checked import CheckedLists

_NAMES = (CANDIDATES, FEATURES, *views.OF_A_FIT)
_MOST_CANDIDATES = 5_000_000


class PairViews:
    """Stores the views of one pipeline in its engine."""

    def __init__(self, pipeline: PairPipeline, stored: dict[str, Place] | None = None) -> None:
        self._pipeline, self._engine = pipeline, pipeline.task.database.engine
        self.stored = {} if stored is None else stored
        self.namespace = Namespace(self._engine, pipeline.task.schema_name)

    def publish(self) -> None:
        """Copy the tables to any workspace. It is done before the fit, so that a mistake costs no time."""
        self._pipeline.keep_tables(self._pipeline.task.source, self.namespace)

    def keep(self, predictions: Callable[[], pd.DataFrame] | None = None) -> None:
        """Add the views to any workspace."""
        if (path := self._pipeline.options.outputs.workspace) is not None:
            self.place(CANDIDATES)
            if predictions:
                self._store_fit(predictions())
            workspace.add_tables(Path(path).expanduser(), self.namespace, self.stored)

    def query(self, script: str) -> pd.DataFrame:
        """Run a user's script. It fits only if that reads the predictions, and no model is given."""
        pipeline = self._pipeline
        self.publish()
        query = Query(pipeline.catalog, pipeline.task.source, self.namespace, script)
        found = query.run_or_find_needs(_NAMES, self.place)
        if not isinstance(found, pd.DataFrame):
            if pipeline.ranker and not pipeline.fitted:
                refuse_held_out(found)
            if not {*found} <= {*self.stored}:
                if not pipeline.ranker:
                    pipeline.fit()
                self._store_fit(pipeline.predictions())
            found = query.run({name: self.stored[name] for name in found})
        self.keep()
        return found

    def place(self, name: str) -> Place:
        """Return where a view is stored. Until there is a fit, its two views have no rows."""
        if name in (CANDIDATES, FEATURES) and name not in self.stored:
            self._store_candidates()
        if name in self.stored:
            return self.stored[name]
        tables, at, lists = self._pipeline.tables, self._pipeline.task.at, no_lists(self._pipeline.top)
        empty = tables.predictions(lists, at)
        if name == views.HELD_OUT:
            empty = tables.held_out(CheckedLists(lists, lists.items > 0, lists.rows), at)
        stored = views.store(self._engine, {name: empty})
        self._pipeline.callback(views.drop, self._engine, stored)
        return stored[name]

    def _store_fit(self, predictions: pd.DataFrame) -> None:
        pipeline, tables = self._pipeline, {views.PREDICTIONS: predictions}
        if fitted := pipeline.fitted:
            at = from_day(pipeline.evidence.cutoffs[1]) if pipeline.task.at else None
            tables[views.HELD_OUT] = pipeline.tables.held_out(fitted.checked[fitted.choice], at)
        self.stored |= views.store(self._engine, tables)

    def _store_candidates(self) -> None:
        pipeline, engine, count = self._pipeline, self._engine, 0
        for number, block in enumerate(pipeline.proposer.blocks(pipeline.asked)):
            if count >= _MOST_CANDIDATES:
                log.warn(f"The views of candidates hold only the first {count:,} pairs. Narrow them with --where.")
                break
            candidates = pipeline.proposer.candidates(block)
            frame = pipeline.tables.features(candidates, pipeline.task.at)
            frames = {CANDIDATES: frame.iloc[:, : -len(candidates.features)], FEATURES: frame}
            count += len(frame)
            if not number:
                self.stored |= views.store(engine, frames)
                continue
            for name, more in frames.items():
                with engine.registered(more) as rows:
                    engine.run(
                        sql.text("insert into {it} select * from {rows}", it=sql.name(*self.stored[name]), rows=rows)
                    )
