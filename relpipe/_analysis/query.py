"""Running a user's own SQL over the copies of the tables."""

import re

import pandas as pd

from relpipe._core.errors import DataError, EngineError, UsageError
from relpipe._core.names import match_name, option
from relpipe._engines import sql
from relpipe._engines.namespace import Namespace
from relpipe._engines.sql import Sql
from relpipe._features.macros import create_macros
from relpipe._io.source import Source, mentions_table
from relpipe._schema.database import HoldsPredictions, StagedDatabase

_READING = ("SELECT", "EXPLAIN", "CALL", "PRAGMA", "MULTI")
_DOCUMENTED: tuple[str, ...] = ("universal", "examples", "known", "features", "links", "memberships")
_DOCUMENTED += ("neighbor_count", "neighbor_exists", "neighbor_mode", "contingency", "autocorrelation")
_TASK_VIEWS = "|".join([*_DOCUMENTED, r"join_\w+"])


def run_query(source: Source, database: StagedDatabase, views: Namespace | None, script: str) -> pd.DataFrame:
    """Return the result of a script's last statement. Whatever the others create is gone afterwards."""
    if not isinstance(script, str) or not script.strip():
        raise UsageError('the SQL is empty. Pass a statement such as "select * from paper".')
    engine = database.engine
    try:
        kinds = engine.statement_kinds(script)
        if not kinds or kinds[-1] not in _READING or {"TRANSACTION", "ATTACH", "DETACH"} & set(kinds):
            raise DataError("query only reads, and works on a copy of the source. End the SQL with a SELECT.")
        create_macros(engine)
        is_listing = bool(re.fullmatch(r"(?i)\s*show\s+tables[\s;]*", script))
        for name, it in database.passed_over.items():
            if isinstance(it, HoldsPredictions) and (is_listing or mentions_table(script, name.rpartition(".")[2])):
                engine.run(sql.text("drop table if exists {it}", it=sql.table(name)))  # from an earlier query
                it.stage(engine)
        with (
            source.stored_views(engine) as stored,
            engine.searching(views.name if views else None),
            engine.transaction(keep=False),
        ):
            # So that staging.orders is found under that name too.
            copies = {
                table.source.qualified: sql.table(name)
                for name, table in database.tables.items()
                if table.source.qualified
            }
            for (schema, name), relation in {**stored, **copies}.items():
                if schema not in ("main", views.name if views else None) and name.casefold() in script.casefold():
                    engine.run(sql.text("create schema if not exists {it}", it=sql.name(schema)))
                    engine.view(sql.name(schema, name), sql.select_all(relation))
            found = engine.frame(Sql(script))
        return _documented_first(found, views) if is_listing and views else found
    except EngineError as error:
        lines = [line.strip() for line in error.detail.partition("\nLINE ")[0].splitlines() if line.strip()]
        named = re.findall(rf"""(?i)(?:\b(?:from|join)\s+"?|\(')({_TASK_VIEWS})\b""", script)
        lacks_target = not views and any(match_name(name, list(database.tables)) is None for name in named)
        hint = f" A task's views need {option('target', 'TABLE.COLUMN')}." * lacks_target
        raise DataError(f"the SQL failed. {' '.join(lines[: 1 if hint else 3])}{hint}") from error


def _documented_first(listing: pd.DataFrame, views: Namespace) -> pd.DataFrame:
    """Order the result of SHOW TABLES: the task's documented views, the source's tables, and the views behind those."""

    def place(name: str) -> int:
        if name not in views.made:
            return len(_DOCUMENTED) + 1
        return _DOCUMENTED.index(name) if name in _DOCUMENTED else len(_DOCUMENTED) + 2 * name.startswith("_")

    return listing.sort_values("name", key=lambda names: names.map(place), kind="stable", ignore_index=True)
