"""Running a user's own SQL over the copies of the tables."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd

from relpipe._core.errors import DataError, EngineError, UsageError
from relpipe._core.names import option
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.macros import create_macros
from relpipe._io.readers.duckdb_files import MANIFEST
from relpipe._io.source import Place, mentions_table
from relpipe._predictions.views import CANDIDATES, OF_A_FIT, Stored
from relpipe._schema.catalog import LISTING, Catalog
from relpipe._schema.database import StagedDatabase

_READING = ("SELECT", "EXPLAIN", "CALL", "PRAGMA", "MULTI")
_DOCUMENTED: tuple[str, ...] = ("universal", "examples", "known", "features", "links", "memberships")
_DOCUMENTED += ("neighbor_count", "neighbor_exists", "neighbor_mode", "contingency", "autocorrelation")
_DOCUMENTED += (CANDIDATES, *OF_A_FIT)
_TASK_VIEWS = "|".join([*_DOCUMENTED, r"join_\w+"])


class Query:
    """A user's script, whose last statement gives the result. Whatever the others create is gone afterwards."""

    def __init__(self, catalog: Catalog, database: StagedDatabase, views: Namespace | None, script: str) -> None:
        if not isinstance(script, str) or not script.strip():
            raise UsageError('the SQL is empty. Pass a statement such as "select * from paper".')
        self._source, self._database, self._views, self._script = catalog.source, database, views, script
        self.on_columns = ""  # a sentence for the error of a column that is not found
        self.is_listing = bool(re.fullmatch(LISTING, script))
        with self._explained():
            kinds = database.engine.statement_kinds(script)
            if not kinds or kinds[-1] not in _READING or {"TRANSACTION", "ATTACH", "DETACH"} & set(kinds):
                raise DataError("query only reads, and works on a copy of the source. End the SQL with a SELECT.")
            create_macros(database.engine)
            catalog.copy_named(script, database)

    def run(self, stored: Stored | None = None) -> pd.DataFrame:
        """Return the result, with some `stored` tables among the task's views."""
        with self._explained():
            return self._result(stored or {})

    def run_or_find_needs(self, names: Sequence[str], empty: Callable[[str], Place]) -> pd.DataFrame | list[str]:
        """Return the result if the script reads none of some views that are made on demand. Else name those.

        Only the engine can tell, since such a name may also be a column's, or that of a table of the source. So the
        script is run with `empty` tables for those that it misses, which also shows its mistakes before any fit.
        """
        needed = [name for name in names if self.is_listing and not self._has_table(name)]
        with self._explained():
            while True:
                try:
                    found = self._result({name: empty(name) for name in needed})
                except EngineError as error:
                    if error.missing_table not in set(names) - set(needed):
                        raise
                    needed.append(str(error.missing_table))
                else:
                    return needed if needed and not self.is_listing else found

    def _has_table(self, name: str) -> bool:
        return any(table.name.casefold() == name for table in self._source.tables)

    def _result(self, of_fit: Stored) -> pd.DataFrame:
        engine, views, script = self._database.engine, self._views, self._script
        with (
            self._source.stored_views(engine) as stored,
            engine.searching(views.name if views else None),
            engine.transaction(keep=False),
        ):
            # So that staging.orders is found under that name too.
            copies = {
                table.source.qualified: sql.table(name)
                for name, table in self._database.tables.items()
                if table.source.qualified
            }
            for (schema, name), relation in {**stored, **copies}.items():
                if schema not in ("main", views.name if views else None) and name.casefold() in script.casefold():
                    engine.run(sql.text("create schema if not exists {it}", it=sql.name(schema)))
                    engine.view(sql.name(schema, name), sql.select_all(relation))
            for name, relation in self._of_workspace(stored).items():
                engine.view(sql.table(name), sql.select_all(relation))
            for name, place in of_fit.items():
                assert views
                engine.view(sql.name(views.name, name), sql.select_all(sql.name(*place)))
            found = engine.frame(Sql(script))
        return _documented_first(found, [*views.made, *of_fit]) if self.is_listing and views else found

    def _of_workspace(self, stored: Mapping[Place, Sql]) -> dict[str, Sql]:
        """Return the views that the script names, if the source is a workspace and only one of its tasks has them."""
        if self._views or MANIFEST not in stored:
            return {}
        uses = Counter(name for _, name in stored)
        named = ((name, it) for (schema, name), it in stored.items() if schema not in ("main", MANIFEST[0]))
        return {name: it for name, it in named if uses[name] == 1 and mentions_table(self._script, name)}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            lines = [line.strip() for line in error.detail.partition("\nLINE ")[0].splitlines() if line.strip()]
            lacks_target = not self._views and re.fullmatch(_TASK_VIEWS, error.missing_table or "")
            hint = f" A task's views need {option('target', 'TABLE.COLUMN')}." if lacks_target else ""
            hint = hint or self.on_columns * ("column" in lines[0].lower())
            raise DataError(f"the SQL failed. {' '.join(lines[: 1 if hint else 3])}{hint}") from error


def _documented_first(listing: pd.DataFrame, views: Collection[str]) -> pd.DataFrame:
    """Order the result of SHOW TABLES: the task's documented views, the source's tables, and the views behind those."""

    def place(name: str) -> int:
        if name not in views:
            return len(_DOCUMENTED) + 1
        return _DOCUMENTED.index(name) if name in _DOCUMENTED else len(_DOCUMENTED) + 2 * name.startswith("_")

    return listing.sort_values("name", key=lambda names: names.map(place), kind="stable", ignore_index=True)
