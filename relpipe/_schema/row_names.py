"""The names by which people know the rows that a key refers to: "Rock" for the genre 1."""

from collections import Counter
from collections.abc import Collection

from relpipe._core.names import words
from relpipe._core.schema import ForeignKey
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._schema import vocabulary
from relpipe._schema.database import StagedDatabase
from relpipe._schema.staging import StagedTable

_NAMING = ("name", "title", "label", "nombre", "nome", "nom", "titel", "titre", "bezeichnung", "naam", "description")
_MOST_ROWS, _LONGEST = 1_000_000, 60


def key_of(database: StagedDatabase, table: str, column: str | None) -> ForeignKey | None:
    """Return the key by which a column alone refers to the rows of one table."""
    return next((it for it in database.keys if (it.table, it.columns) == (table, (column,)) and not it.where), None)


def row_names(database: StagedDatabase, key: ForeignKey, only: Collection[str] | None = None) -> dict[str, str]:
    """Return the parent's name for each value of a key, as text, or for `only` some. It may have none."""
    parent = database.tables[key.references]
    name = name_of_row(parent, key.referenced_columns[0])
    if name is None or (only is None and parent.rows > _MOST_ROWS):
        return {}
    value = parent.profiles[key.referenced_columns[0]].as_text(sql.name(key.referenced_columns[0]))
    wanted = sql.text("{it} in ({some})", it=value, some=sql.commas(map(sql.literal, only))) if only else True
    select = "select {value}, {name} from {table} where {name} <> '' and {wanted}"
    found = database.engine.rows(sql.text(select, value=value, name=name, table=parent.relation, wanted=wanted))
    return {value: it if len(it) <= _LONGEST else it[: _LONGEST - 1] + "…" for value, it in found}


def class_names(database: StagedDatabase, table: str, column: str, labels: list[str]) -> list[str]:
    """Return what to call each class. Two with one name also get their keys."""
    key, plain = key_of(database, table, column), [it.removesuffix(".0") for it in labels]  # pandas writes 7.0 for 7
    found = row_names(database, key, plain) if key else {}
    names = [found.get(it, label) for it, label in zip(plain, labels, strict=True)]
    uses = Counter(names)
    return [f"{name} ({label})" if uses[name] > 1 else name for name, label in zip(names, labels, strict=True)]


def name_of_row(table: StagedTable, key: str) -> Sql | None:
    """Return SQL for a row's name: a first and a last name, a column named so, or else a text that hardly repeats."""
    texts = {
        name: "".join(words(name))
        for name, it in table.profiles.items()
        if it.family == "text"
        and it.filled
        and name != key
        and name not in table.ignored
        and not vocabulary.is_id(name)
    }
    first, last = (
        next((name for name, said in texts.items() if said.endswith(endings)), None)
        for endings in (("firstname", "forename", "givenname"), ("lastname", "surname", "familyname"))
    )
    if first and last:
        return sql.text("concat_ws(' ', {first}, {last})", first=sql.name(first), last=sql.name(last))
    varied = [name for name in texts if table.profiles[name].distinct * 2 > table.rows]
    named = (name for word in _NAMING for name in sorted(varied, key=len) if texts[name].endswith(word))
    unique = (name for name in varied if table.is_unique(name) and not table.profiles[name].integers)
    found = next(named, None) or (next(unique, None) if len(texts) == 1 else None)
    return table.profiles[found].as_text(sql.name(found)) if found else None
