"""A target column with its paths and views. This is the only holder of all labels."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from relpipe._core import log
from relpipe._core.clauses import Rules
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints
from relpipe._core.names import in_bytes, quoted
from relpipe._core.options import MethodOptions, TaskOptions
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features import content
from relpipe._features.plan import Plan, make_plan
from relpipe._graph import links, matrices, views
from relpipe._graph.logic.grounding import ground, read_rules
from relpipe._graph.transforms import transformed
from relpipe._schema.catalog import Catalog
from relpipe._task.target import as_written, row_id, with_written

_LARGEST_PERIOD = 2 / 3  # of the labeled rows


class Dataset:
    def __init__(
        self, catalog: Catalog, target: str | Plan, options: TaskOptions, classes: pd.DataFrame | None = None
    ) -> None:
        """With `classes`, the source's own labels are not read."""
        if not isinstance(target, Plan):
            table_name, column_name = catalog.split_target(target)
            target = make_plan(catalog.stage(table_name, options.depth), table_name, column_name, options, classes)
        self.plan = plan = target
        self.name = f"{plan.target.table.name}.{plan.target.column}"
        self._memory_limit = catalog.options.memory_limit
        self.views = Namespace(plan.database.engine, f"{plan.target.table.name}_{plan.target.column}")
        self._separate_labels()
        if options.transform:
            self.plan = plan = transformed(self.views, plan, options.transform)
        self._summaries = content.build_content(self.views, plan, options.max_features)
        with log.working("Joining links"):
            self.pairs = links.build_graph(self.views, plan)

    @cached_property
    def size(self) -> int:
        """The bytes of the evidence, by estimate."""
        views, plan = self.views, self.plan
        return matrices.feature_bytes(views, plan) + matrices.relation_bytes(views, plan, self.pairs)

    @property
    def fits(self) -> bool:
        return self.size <= self.views.engine.collect_limit

    @property
    def excess(self) -> str:
        limit = self.views.engine.collect_limit
        return f"features and links take about {in_bytes(self.size)}, past --max-collect {in_bytes(limit)}"

    def too_large(self, what: str, instead: str = "") -> DataError:
        return DataError(f"{self.excess}, and {what} needs them in memory. Raise --max-collect{instead}.")

    @cached_property
    def evidence(self) -> Evidence:
        if not self.fits:
            raise self.too_large("this work", ", or take fewer with --ignore or --max-features")
        with log.working("Fetching features"):
            content.warn_of_leaks(self.views, self.plan)
            evidence = matrices.fetch_evidence(self.views, self.plan, self.pairs)
        if self._memory_limit and (size := matrices.size_of(evidence)) > int(self._memory_limit):
            log.warn(
                f"Features and links take {size / 1e6:,.0f} MB in memory, past --memory-limit, which bounds only the "
                "SQL. Use --ignore or --max-features to take fewer."
            )
        return evidence

    def evidence_for(self, methods: Collection[str], options: MethodOptions) -> Evidence:
        return self.grounded(self.evidence, self.rules_for(methods, options))

    def rules_for(self, methods: Collection[str], options: MethodOptions) -> Rules | None:
        return read_rules(self.views, options) if "mln" in methods else None

    def grounded(self, evidence: Evidence, rules: Rules | None) -> Evidence:
        if rules is None:
            return evidence
        return replace(evidence, logic=ground(self.views, self.plan, self.pairs, evidence, rules))

    @cached_property
    def missing(self) -> int:
        """How many rows there are to predict."""
        return self.plan.target.table.rows - self.views.engine.count(self.views["known"])

    def unlabeled(self) -> Ints:
        """The places of the rows to predict. A row of a class that a model never saw is hidden, yet not among them."""
        select = 'select position from {index} as place anti join {known} as known using ("row") order by position'
        return self.views.engine.arrays(sql.text(select, index=self.views["_index"], known=self.views["known"]))[
            "position"
        ]

    def categories(self) -> list[tuple[str, str, str, int]]:
        """Each feature that names a category: its path, name and attribute, and how many rows have it."""
        select = "select path, feature, source, support from {it} where kept and category is not null"
        return self.views.engine.rows(sql.text(select, it=self.views["_catalog"]))

    def build_all_views(self) -> None:
        """Add the views that only people read."""
        if "universal" not in self.views.made:
            views.build_views(self.views, self.plan, self._summaries, self.pairs)

    @property
    def key_names(self) -> list[str]:
        return list(self.plan.target.table.primary_key) or ["row"]

    @cached_property
    def keys(self) -> Sql:
        """Of each row without a label: its position, and as key_0, key_1, ... its key as the source wrote it."""
        table = self.plan.target.table
        values = [as_written(self.plan.database, table, column)[1] for column in table.primary_key] or [row_id(table)]
        aliases = [f"key_{at}" for at in range(len(values))]
        return sql.step(
            "graph/hidden_keys",
            id=row_id(table, "typed"),
            values=sql.commas(map(sql.aliased, values, aliases)),
            keys=sql.commas(map(sql.name, aliases)),
            table=with_written(table),
            index=self.views["_index"],
            known=self.views["known"],
        )

    def hidden_keys(self, *, empty: bool = False) -> pd.DataFrame:
        """In key order. If `empty`, only the columns."""
        keys = sql.commas(sql.name(f"key_{at}") for at in range(len(self.key_names)))
        select = "select {keys} from ({it}) as hidden where {wanted} order by position"
        found = self.views.engine.frame(sql.text(select, keys=keys, it=self.keys, wanted=sql.literal(not empty)))
        return found.set_axis(self.key_names, axis="columns")

    def split_values(self, column_name: str, *, ordered: bool) -> Floats:
        """Each row's period or group as a number, or NaN. Dates count by the longest unit that splits them fairly."""
        table = self.plan.target.table
        column = table.find(column_name.removeprefix(f"{table.name}."), "--split-by")
        profile, values = table.profiles[column], {"": sql.name(column)}
        if column == self.plan.target.column or (ordered and profile.family not in ("whole", "real", "date")):
            why = "is the target" if column == self.plan.target.column else "holds neither numbers nor dates"
            raise DataError(f"--split-by: {quoted(column)} {why}. Name another column of {quoted(table.name)}.")
        if ordered and profile.family == "date":
            cut = "date_trunc({unit}, {it})"
            values = {
                it: sql.text(cut, unit=sql.literal(it), it=values[""]) for it in ("year", "month", "day")
            } | values
        sources = {"id": sql.name(self.plan.id_column), "rows": self.views["_rows"], "index": self.views["_index"]}
        for unit, value in values.items():
            places = self.views.engine.arrays(sql.step("graph/split_values", value=value, **sources))["place"]
            sizes = np.bincount(places[self.evidence.known], minlength=2)[1:]
            if unit and sizes.max() <= _LARGEST_PERIOD * sizes.sum():
                log.note(f"Splitting {quoted(column)} by {unit}.")
                break
        return np.where(places > 0, places, np.nan)

    def _separate_labels(self) -> None:
        """From here on, `_rows` has no target column, and `known` has nothing else."""
        target, views = self.plan.target, self.views
        table, row = target.table, sql.name(self.plan.id_column)
        others = [sql.name(column) for column in table.profiles if column != target.column]
        columns = sql.commas([sql.aliased(row_id(table), self.plan.id_column), *others])
        rows = views.view("_rows", sql.step("graph/rows", columns=columns, table=table.relation))
        order = sql.commas(sql.name("own", each) for each in table.primary_key or [self.plan.id_column])
        views.table(
            "_index",
            sql.step("graph/index", id=row, order=order, time=self.plan.timing.of_target(table.name), rows=rows),
        )
        views.table("known", sql.step("graph/known", labels=target.labels, missing=target.missing))
        classes = sql.step("graph/classes", labels=target.labels, missing=target.missing)
        if target.given:
            listed = sql.values((label, at, 0) for at, label in enumerate(target.classes["label"]))
            classes = sql.text("select * from {it} as classes (label, value, members)", it=listed)
        views.table("_classes", classes)
