"""SQLAlchemy connections whose errors name the database and never show its password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from relpipe._core.errors import DataError, first_line
from relpipe._engines import sql


@contextmanager
def connected(database: sa.Engine, doing: str = "read", fix: str = "Check the address and the rights") -> Iterator[Any]:
    """Open a connection, and turn any failure into a `DataError` that says what it was `doing` and gives the `fix`."""
    url = database.url
    try:
        with database.connect() as connection:
            if url.get_backend_name() == "postgresql":
                # Its cursors and these settings need a transaction, which a caller's engine may forgo.
                connection.execution_options(isolation_level="READ COMMITTED")
                connection.execute(sa.text(sql.step("io/postgresql_settings")))
            yield connection
    except (sa.exc.SQLAlchemyError, OSError, TypeError, UnicodeError) as error:
        shown = url.database if url.get_backend_name() == "sqlite" else url.set(query={}).render_as_string()
        detail = first_line(getattr(error, "orig", None) or error)
        secrets = [url.password, *(str(value) for name, value in url.query.items() if re.search("(?i)pass|pwd", name))]
        for secret in filter(None, secrets):
            detail = detail.replace(secret, "***").replace(quote(secret, safe=""), "***")
        if getattr(error, "connection_invalidated", False):
            fix = "The connection was lost. Run it again"
        elif "locked" in detail:
            fix = "Close the program that is using it, or wait until it has finished"
        elif "depend on it" in detail:
            fix = "Drop what depends on it, or name another table"
        raise DataError(f"cannot {doing} {shown}: {detail}. {fix}.") from None  # the cause may show the password


def schema_names(inspector: sa.Inspector) -> list[str]:
    """Return the schemas of a database that may hold a user's tables."""
    return [name for name in inspector.get_schema_names() if name != "information_schema"]
