"""A target column with its paths and views. This is the only holder of all labels."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import pandas as pd

from relpipe import _notes
from relpipe._engines import sql
from relpipe._evidence import Evidence
from relpipe._options import Scope, Settings
from relpipe._sources.database import Catalog
from relpipe._views import content, exploring, graph, matrices
from relpipe._views.logic.grounding import ground
from relpipe._views.namespace import Namespace
from relpipe._views.plan import make_plan
from relpipe._views.target import as_written, row_id, with_written


class Task:
    def __init__(self, catalog: Catalog, target: str, scope: Scope) -> None:
        table_name, column_name = catalog.split_target(target)
        self.plan = plan = make_plan(catalog.survey(table_name, scope.depth), table_name, column_name, scope)
        self.name = f"{plan.target.table.name}.{plan.target.column}"
        self.views = Namespace(plan.survey.engine, f"{plan.target.table.name}_{plan.target.column}")
        self._separate_labels()
        self._summaries = content.build_content(self.views, plan, scope.max_features)
        with _notes.working("Joining links"):
            self._pairs = graph.build_graph(self.views, plan)

    @cached_property
    def evidence(self) -> Evidence:
        with _notes.working("Fetching features"):
            content.warn_of_telltales(self.views, self.plan)
            return matrices.fetch_evidence(self.views, self.plan, self._pairs)

    def evidence_for(self, methods: Collection[str], settings: Settings) -> Evidence:
        if "mln" not in methods:
            return self.evidence
        return replace(self.evidence, logic=ground(self.views, self.plan, self._pairs, self.evidence, settings))

    def build_all_views(self) -> None:
        """Add the views that only people read."""
        if "universal" not in self.views.made:
            exploring.build_views(self.views, self.plan, self._summaries, self._pairs)

    def hidden_keys(self) -> pd.DataFrame:
        """The key of each row without a label, in key order and as the source wrote it."""
        table = self.plan.target.table
        values = [as_written(self.plan.survey, table, column)[1] for column in table.primary_key] or [row_id(table)]
        aliases = [f"key_{at}" for at in range(len(values))]
        select = sql.step(
            "graph/hidden_keys",
            id=row_id(table, "typed"),
            values=sql.commas(map(sql.aliased, values, aliases)),
            keys=sql.commas(map(sql.name, aliases)),
            table=with_written(table),
            index=self.views["_index"],
            known=self.views["known"],
        )
        return self.views.engine.frame(select).set_axis(list(table.primary_key) or ["row"], axis="columns")

    def _separate_labels(self) -> None:
        """From here on, `_rows` has no target column, and `known` has nothing else."""
        target, views = self.plan.target, self.views
        table, row = target.table, sql.name(self.plan.id_column)
        others = [sql.name(column) for column in table.profiles if column != target.column]
        columns = sql.commas([sql.aliased(row_id(table), self.plan.id_column), *others])
        rows = views.view("_rows", sql.step("graph/rows", columns=columns, table=table.relation))
        order = sql.commas(sql.name("_rows", each) for each in table.primary_key or [self.plan.id_column])
        views.table(
            "_index",
            sql.step("graph/index", id=row, order=order, time=self.plan.timing.of_target(table.name), rows=rows),
        )
        views.table("known", sql.step("graph/known", labels=target.labels, missing=target.missing))
        views.table("_classes", sql.step("graph/classes", labels=target.labels, missing=target.missing))
