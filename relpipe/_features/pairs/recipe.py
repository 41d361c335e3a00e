"""How a recommender's fit read its tables, kept so that other data is read alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from relpipe._core import log
from relpipe._core.errors import UsageError
from relpipe._core.names import option
from relpipe._core.schema import ForeignKey
from relpipe._features.pairs.fetching import PairFetcher
from relpipe._features.recipe import add_lists_of_records
from relpipe._paths.timing import TableDates, Timing
from relpipe._questions.pairs.task import PairTask, pairs_for_model
from relpipe._questions.pairs.terms import PairTerms
from relpipe._schema.catalog import Catalog
from relpipe._schema.saved_schema import SavedTable, save_table


@dataclass(frozen=True)
class PairRecipe:
    """The question of a recommender, with its tables, keys and times."""

    terms: PairTerms
    tables: Sequence[SavedTable]
    keys: Sequence[ForeignKey]
    times: dict[str, str]
    dates: dict[str, TableDates]
    left_out: Sequence[str]
    pairs: int  # how many there were

    @classmethod
    def of(cls, task: PairTask, fetcher: PairFetcher, pairs: int) -> "PairRecipe":
        database, timing = task.database, task.timing
        needed: dict[str, set[str]] = defaultdict(set)
        for name in {*task.routes.tables, *timing.dates}:
            dates = timing.of(name)
            needed[name] |= {*database.tables[name].primary_key, *fetcher.read.get(name, ())}
            needed[name] |= {*filter(None, [timing.columns.get(name), dates.happened]), *dates.revealed.values()}
        for side in (task.terms.rows, task.terms.items):
            if side.origin:
                columns = (*side.distinct.columns, *side.distinct.constants) if side.distinct else side.origin[1:]
                needed[side.origin[0]] |= set(columns)
        keys = [key for key in database.keys if key.table in needed and key.references in needed]
        for key in keys:
            needed[key.table] |= {*key.columns, *dict(key.where)}
            needed[key.references] |= set(key.referenced_columns)
        add_lists_of_records(database, needed)
        tables = [
            save_table(database, table, needed[name], None)
            for name, table in database.tables.items()
            if name in needed and not table.is_derived
        ]
        return cls(task.terms, tables, keys, dict(timing.columns), dict(timing.dates), tuple(fetcher.left_out), pairs)

    @contextmanager
    def task(self, catalog: Catalog, at: datetime | None, *, as_it_is: bool = False) -> Iterator[PairTask]:
        """Read today's tables as the fit read its own, and put the question to them."""
        if at and not self.terms.within:
            raise UsageError(f"{option('at')} is for a forecast, and this model finds missing pairs. Leave it out.")
        names = {table.name for table in self.tables}
        keys = [key for key in self.keys if {key.table, key.references} <= names]
        with catalog.stage_as_saved(self.tables, keys, ("", ""), {}) as database:
            log.replay(database.notes_on_reading())
            yield pairs_for_model(
                self.terms, Timing(database, self.times, self.dates), self.keys, at, as_it_is=as_it_is
            )
