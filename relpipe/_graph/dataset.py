"""The dataset: a task's labels, features and links as SQL views. It is the only holder of all labels."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import Evidence, Floats, Ints, Memberships, Objects
from relpipe._core.evidence.clock import FACT_COUNT, Clock
from relpipe._core.evidence.folds import Order
from relpipe._core.names import option, quoted
from relpipe._core.options import MethodOptions, TaskOptions
from relpipe._engines import columns, sql
from relpipe._engines.base import exact_columns
from relpipe._engines.sql import Sql
from relpipe._features.content import build_content
from relpipe._features.leaks import warn_of_leaks
from relpipe._features.matrices import feature_bytes
from relpipe._features.objects import fetch_objects
from relpipe._features.plan import Plan
from relpipe._features.recipe import FeatureRecipe
from relpipe._features.universal import universal
from relpipe._graph import matrices
from relpipe._graph.links import build_graph
from relpipe._graph.logic.grounding import ground, read_rules
from relpipe._graph.transforms import transformed
from relpipe._graph.views import build_join_views, build_statistics_views
from relpipe._questions.task import ClockView

_LARGEST_PERIOD = 2 / 3  # of the labeled rows


class Dataset:
    """Creates the views of a plan. With a saved model's `recipe`, its evidence has that model's columns."""

    def __init__(self, plan: Plan, options: TaskOptions, recipe: FeatureRecipe | None = None) -> None:
        self.recipe = recipe
        self.rules = recipe.rules if recipe else None
        self._split_places: Sql | None = None
        self.views = plan.question.open_views(plan.database.engine)
        # `_rows` has no target column, and `known` is the only way for a label to reach anything else.
        self.views.table("_index", plan.rows.index(self.views.view("_rows", plan.rows.select())))
        plan.target.create_views(self.views)
        self.plan = transformed(self.views, plan, options.transform) if options.transform else plan
        self._summaries = build_content(self.views, self.plan, options.max_features)
        with log.working("Joining links"):
            self.pairs = build_graph(self.views, self.plan)

    @cached_property
    def size(self) -> int:
        """An estimate of the bytes that `evidence` takes."""
        return self.feature_size + matrices.relation_bytes(self.views, self.plan, self.pairs)

    @cached_property
    def feature_size(self) -> int:
        return feature_bytes(self.views, self.plan)

    @cached_property
    def missing(self) -> int:
        """The number of rows to predict."""
        return self.plan.rows.count - self.views.engine.count(self.views["known"])

    @cached_property
    def evidence(self) -> Evidence:
        """All features, links and labels, fetched into memory."""
        with log.working("Fetching features"):
            warn_of_leaks(self.views, self.plan)
            found = matrices.fetch_evidence(self.views, self.plan, self.pairs)
            found = replace(found, clock=self.clock(self.views["_index"]))
        if self.recipe is None:
            return found
        relations = matrices.aligned_relations(found, self.recipe.relations)
        return replace(found, features=self.recipe.aligned(found.features), relations=relations)

    @cached_property
    def clock_view(self) -> ClockView | None:
        """How long each row has waited, if a blank means "not yet"."""
        return self.plan.question.clock(self.plan)

    def placed_clock(self, index: Sql) -> Sql:
        """Return a SELECT of the clock of the rows to which `index` gives a position."""
        assert self.clock_view
        return sql.step("task/placed", values=self.clock_view.select, index=index)

    def clock(self, index: Sql) -> Clock | None:
        """Fetch the clock of those rows, if they have one."""
        if self.clock_view is None:
            return None
        found = self.views.engine.frame(self.placed_clock(index)).sort_values("position")
        facts = found[[columns.column(number) for number in range(FACT_COUNT)]].to_numpy(float)
        return Clock(found["duration"].to_numpy(float, na_value=np.nan), facts, self.clock_view.dial)

    def placed_offsets(self) -> Sql | None:
        """Return a SELECT of each position with the `amount` that the output adds to its prediction, if any does."""
        offsets = self.plan.target.offsets
        return offsets and sql.step("task/placed", values=offsets, index=self.views["_index"])

    def offsets(self) -> Floats | None:
        """Fetch those amounts."""
        if not (placed := self.placed_offsets()):
            return None
        select = sql.text("select amount from ({placed}) as placed order by position", placed=placed)
        return self.views.engine.arrays(select)["amount"]

    def forget_evidence(self) -> None:
        """Let go of the fetched evidence. Its backend may hold a copy without some columns instead."""
        vars(self).pop("evidence", None)

    def grounded(self, options: MethodOptions) -> Evidence:
        """Return the evidence with the ground clauses of Markov logic. The rules are read on first use."""
        self.rules = self.rules or read_rules(self.views, options)
        return replace(self.evidence, logic=ground(self.views, self.plan, self.pairs, self.evidence, self.rules))

    def with_objects(self, evidence: Evidence) -> Evidence:
        """Return the evidence with what randomization tests exchange values among: related rows and shared entities."""
        shared = (Objects(it.matrix) for it in evidence.relations if isinstance(it, Memberships))
        objects = (*fetch_objects(self.views, self.plan), *shared)
        return replace(evidence, features=replace(evidence.features, objects=objects))

    def build_statistics_views(self) -> None:
        """Add the views of neighbors and contingency tables, which a diagnosis reads."""
        if "links" not in self.views.made:
            build_statistics_views(self.views, self.plan, self.pairs)

    def build_universal(self) -> None:
        """Add the views of the joins, and the one of all their aggregates."""
        if "universal" not in self.views.made:
            build_join_views(self.views, self.plan, self.pairs)
            self.views.view("universal", universal(self.views, self.plan, self._summaries))

    @property
    def is_intact(self) -> bool:
        return self.views.is_intact

    def build_all_views(self) -> None:
        """Add all the views that people explore."""
        self.build_universal()
        self.build_statistics_views()

    @cached_property
    def examples(self) -> Sql:
        """A SELECT of each example: its position, its id as "row", its key as key_0, key_1, ..., and any label."""
        return self.views.step("task/examples", keys=self.plan.rows.keys())

    @cached_property
    def keys(self) -> Sql:
        """A SELECT of the position and the key of each example to predict."""
        return self._keys_where(sql.text("label is null"))

    def hidden_keys(self, *, empty: bool = False) -> pd.DataFrame:
        """Fetch the keys of the examples to predict, indexed by position. If `empty`, fetch only the columns."""
        return self._fetch_keys(self.keys, empty=empty)

    def known_keys(self) -> pd.DataFrame:
        """Fetch the keys of the examples that have a label, indexed by position."""
        return self._fetch_keys(self._keys_where(sql.text("label is not null")), empty=False)

    def keys_at(self, positions: Ints) -> pd.DataFrame:
        """Fetch the keys of some examples, in this order."""
        with self.views.engine.registered(pd.DataFrame({"position": np.unique(positions)})) as wanted:
            among = sql.text("position in (select position from {wanted})", wanted=wanted)
            return self._fetch_keys(self._keys_where(among), empty=False).loc[positions]

    def _keys_where(self, condition: Sql) -> Sql:
        keys = sql.commas(sql.name(f"key_{number}") for number in range(len(self.plan.rows.key_names)))
        select = "select position, {keys} from ({examples}) as examples where {condition}"
        return sql.text(select, keys=keys, examples=self.examples, condition=condition)

    def _fetch_keys(self, keys: Sql, *, empty: bool) -> pd.DataFrame:
        relation = sql.text("({keys}) as keyed", keys=keys)
        select = "select {columns} from {relation} where {wanted} order by position"
        exact = exact_columns(self.views.engine, relation)
        fetched = self.views.engine.frame(sql.text(select, columns=exact, relation=relation, wanted=not empty))
        return fetched.set_index("position").set_axis(list(self.plan.rows.key_names), axis="columns")

    def time_order(self, index: Sql) -> Order | None:
        """Fetch the time of the rows to which `index` gives a position, if the task has one."""
        table = self.plan.target.table
        if (column := self.plan.timing.columns.get(table.name)) is None:
            return None
        values = self.views.engine.arrays(self.views.step("task/times", index=index))["moment"]
        return Order(f"days({column})" if self.plan.is_dated else column, "time", values)

    def split_values(self, column_name: str, *, ordered: bool, rows: Sql | None = None) -> Floats:
        """Return the period or group of each row, or of those at some positions, as a number or NaN."""
        select = sql.step(
            "inference/rows_among",
            columns=sql.text("own.*"),
            relation=self.split_places(column_name, ordered=ordered),
            wanted=rows or self.views["_index"],
        )
        found = self.views.engine.arrays(select)
        return np.where(found["place"] > 0, found["place"], np.nan)[np.argsort(found["position"])]

    def split_places(self, column_name: str, *, ordered: bool) -> Sql:
        """Return the view of each row's period or group. Dates are cut by the longest unit that splits well."""
        if self._split_places:
            return self._split_places
        table, flag = self.plan.target.table, option("split_by")
        column = table.find(column_name.removeprefix(f"{table.name}."), flag)
        profile, values = table.profiles[column], {"": sql.name(column)}
        if column == self.plan.target.column or (ordered and profile.family not in ("whole", "real", "date")):
            why = "is the target" if column == self.plan.target.column else "holds neither numbers nor dates"
            raise DataError(f"{flag}: {quoted(column)} {why}. Name another column of {quoted(table.name)}.")
        if ordered and profile.family == "date":
            cut, units = "date_trunc({unit}, {date})", ("year", "month", "day")
            values = {unit: sql.text(cut, unit=unit, date=values[""]) for unit in units} | values
        for unit, value in values.items():
            places = sql.subquery(
                self.views.step("task/split_values", value=value, id=sql.name(self.plan.rows.id_column))
            )
            sizes = sql.step("task/largest_period", places=places, any_known=self.missing < self.plan.rows.count)
            if unit and (self.views.engine.rows(sizes)[0][0] or 0) <= _LARGEST_PERIOD:
                log.note(f"Splitting {quoted(column)} by {unit}.")
                break
        self._split_places = places
        return places
