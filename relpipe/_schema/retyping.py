"""Giving each text column the type that all of its values fit. Whatever is lost or guessed is reported."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from relpipe._core import log
from relpipe._core.errors import DataError, EngineError, first_line
from relpipe._core.names import counted, listed, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema import dates, vocabulary
from relpipe._schema.profiles import MARKERS
from relpipe._schema.schema_file import ColumnRules, column_line
from relpipe._schema.shapes import NUMBER, WHOLE, Shapes, counted_shapes, digits_of, shapes_of, tidied

_CONVERTED = ("number", "weight", "date")  # whatever their cells look like


@dataclass(frozen=True)
class Conversion:
    """The SQL expression that gives a text column its type, and what was found in choosing it."""

    value: Sql
    exact: bool = False  # whether casting back to text gives what was written
    integer: bool = False  # whether it gives whole numbers, which may be keys however many there are
    format: str | None = None
    decimal: str | None = None
    numeric: bool = False  # whether its doubt is about how to read numbers
    tentative: bool = False  # it would blank some cells, so it waits until the column is known to be no key
    doubt: str | None = None  # why the column cannot be used as it is
    fix: str | None = None  # how to remove the doubt
    caveat: str | None = None  # what was assumed in reading it


def conversions(
    engine: Engine, table: str, rules: Mapping[str, ColumnRules], keys: frozenset[str], *, typed: bool, rows: int
) -> dict[str, Conversion]:
    """Decide how to convert each text column. `keys` are the declared keys, which a typed source keeps as they are."""
    relation = sql.table(table)
    texts = [name for name, kind in engine.columns(relation).items() if kind == "VARCHAR"]
    names = [name for name in texts if not (typed and name not in rules and (name in keys or vocabulary.is_id(name)))]
    shapes = shapes_of(engine, relation, names, rows, [name for name, it in rules.items() if it.kind in _CONVERTED])
    numeric = [found for found in shapes.values() if found.filled and found.count(*NUMBER) >= 0.9 * found.filled]
    marks = {mark for found in numeric for mark in _decimal_marks(found)}
    date_fits = {name: _date_fit(engine, table, name, shapes[name], rules.get(name, ColumnRules())) for name in names}
    unambiguous = {patterns[0] for patterns, _ in date_fits.values() if len(patterns) == 1}

    result = {}
    for name in names:
        declared = rules.get(name, ColumnRules())
        patterns, readable = date_fits[name]
        if patterns:
            # A file spells its dates one way, so another column can decide 01/02/2024.
            patterns = [pattern for pattern in patterns if pattern in unambiguous] or patterns
            result[name] = _as_date(engine, table, name, shapes[name], patterns, readable, declared)
        else:
            result[name] = _as_other(table, name, shapes[name], declared, marks, name in keys)
    return result


def as_number(engine: Engine, table: str, name: str, column: Sql) -> Conversion:
    """Return the conversion of a text column to numbers, whatever it was taken for. `column` is its SQL."""
    [shapes] = counted_shapes(engine, sql.table(table), [sql.text("cast({it} as varchar)", it=sql.name(name))])
    return _as_number(table, name, shapes, tidied(sql.text("cast({it} as varchar)", it=column)), None, set())


def report_losses(engine: Engine, table: str, name: str, conversion: Conversion, *, from_model: bool) -> None:
    """Warn of the values that a conversion turns into NULL."""
    column = sql.name(name)
    select = sql.step(
        "columns/unread", table=sql.table(table), value=tidied(column), markers=MARKERS, typed=conversion.value
    )
    lost = engine.record(select)
    if lost["cells"]:
        line = column_line(table, name, '"category"')
        refit = " and fit again" if from_model else ""  # a model keeps its kinds, whatever relpipe.toml says today
        log.warn(
            f"{quoted(f'{table}.{name}')} has {counted(lost['cells'], 'value')} unlike the rest, such as "
            f"{quoted(lost['example'][:40])}, read as missing. Correct the data, or write {line}{refit}."
        )


def _tidied_if_needed(name: str, shapes: Shapes) -> Sql:
    return tidied(sql.name(name)) if shapes.untidy or shapes.count("blank") else sql.name(name)


def _decimal_marks(shapes: Shapes) -> set[str]:
    """Return the decimal marks that some value of the column uses beyond doubt."""
    return {
        mark
        for mark, sure in ((".", ("point", "grouped_point", "whole_with_point")), (",", ("comma",)))
        if shapes.count(*sure)
    }


def _date_fit(engine: Engine, table: str, name: str, shapes: Shapes, declared: ColumnRules) -> tuple[list[str], int]:
    """Return the date patterns that fit a column best and the number of cells they read, or none for other data."""
    if declared.kind not in (None, "date") or not shapes.filled:
        return [], 0
    if declared.format:
        return [declared.format], shapes.filled
    compact = declared.kind == "date" or (vocabulary.mentions(name, vocabulary.DATE) and not vocabulary.is_id(name))
    plausible = shapes.count("date", *(("whole", "code") if compact else ()))
    if declared.kind is None and not (plausible == shapes.filled or shapes.mostly(plausible)):
        return [], 0
    patterns = (*dates.SEPARATED, *(dates.COMPACT if compact else ()))
    best, readable = dates.best_patterns(
        engine, sql.table(table), _tidied_if_needed(name, shapes), patterns, shapes.filled
    )
    if declared.kind == "date" and not readable:
        line = column_line(table, name, '{ kind = "date", format = "%d/%m/%Y" }')
        raise DataError(f"{quoted(f'{table}.{name}')} is declared a date, but no usual spelling fits. Write {line}.")
    return (best, readable) if declared.kind or readable == shapes.filled or shapes.mostly(readable) else ([], 0)


def _as_date(
    engine: Engine, table: str, name: str, shapes: Shapes, patterns: list[str], readable: int, declared: ColumnRules
) -> Conversion:
    """Return the conversion of a date column, which has a doubt if more than one pattern fits."""
    value = _tidied_if_needed(name, shapes)
    if len(patterns) > 1:
        line = column_line(table, name, f'{{ kind = "date", format = "{patterns[0]}" }}')
        doubt = f"{quoted(shapes.examples['date'])} may be day first or month first"
        return Conversion(value, doubt=doubt, fix=f"Write {line}")
    moment = dates.parsed(value, patterns[0])
    try:
        timed = "select 1 from {table} where case when not {day} then {it} <> date_trunc('day', {it}) end limit 1"
        day = sql.text("({it} like '____-__-__')", it=value)
        is_timed = bool(engine.rows(sql.text(timed, table=sql.table(table), it=moment, day=day)))
    except EngineError as error:
        raise DataError(f"the format of {quoted(f'{table}.{name}')} is not valid: {first_line(error)}.") from error
    caveat = None
    latest = sql.step("columns/latest_date", table=sql.table(table), value=value, moment=moment)
    for year, example in engine.rows(latest) if "%y" in patterns[0] and not declared.format else ():
        caveat = (
            f"has two-digit years, which are read as 1969 to 2068: {quoted(example)} is in {year}. "
            "Write four digits in the source if that is wrong"
        )
    return Conversion(
        moment if is_timed else sql.text("cast({it} as date)", it=moment),
        format=None if patterns[0] == dates.ISO else patterns[0],
        tentative=readable < shapes.filled or declared.format is not None,
        caveat=caveat,
    )


def _as_other(table: str, name: str, shapes: Shapes, declared: ColumnRules, marks: set[str], key: bool) -> Conversion:
    """Return the conversion of a column that holds no dates: to integers, booleans, numbers or tidied text."""
    column = sql.name(name)
    value = _tidied_if_needed(name, shapes)
    as_text = Conversion(value, exact=value == column)
    must_be_number = declared.kind in ("number", "weight")
    # With no plain number beside it, (212) is as likely an area code as a debt.
    if shapes.enclosed == shapes.filled and not must_be_number:
        return as_text
    if len(shapes.units) > 1 and not must_be_number and shapes.count(*NUMBER) * 2 > shapes.filled:
        doubt = f"{listed(shapes.units)} may be in different units"
        fix = "Spell them alike or, to drop the signs, write " + column_line(table, name, '"number"')
        return as_text if declared.kind or key else replace(as_text, numeric=True, doubt=doubt, fix=fix)
    if shapes.count(*WHOLE) == shapes.filled and declared.kind not in ("text", "list"):
        digits = digits_of(value) if shapes.untidy else value
        if shapes.count("whole_with_point"):
            digits = sql.text("split_part({it}, '.', 1)", it=digits)
        exact = as_text.exact and not shapes.count("whole_with_point", "marker")
        return Conversion(sql.text("try_cast({it} as bigint)", it=digits), exact=exact, integer=True)
    if shapes.count("boolean") == shapes.filled and declared.kind in (None, "boolean"):
        return Conversion(sql.text("case lower({it}) when 'true' then true when 'false' then false end", it=value))

    numbers = shapes.count(*NUMBER)
    if not must_be_number:
        # 007 is a code, and 1.10 as a key is not 1.1.
        if declared.kind or key or vocabulary.is_id(name) or shapes.count("code"):
            return as_text
        if numbers < shapes.filled and not (
            shapes.mostly(numbers) and (numbers > shapes.count("whole") or numbers >= 20)
        ):
            return as_text
    in_euros = any("€" in unit for unit in shapes.units) and not must_be_number and not marks
    if in_euros and 0 < shapes.count("whole") < shapes.count("whole", "point_or_thousands") == numbers:
        line = column_line(table, name, '{ kind = "number", decimal = "," }')
        doubt = f"the point in {quoted(shapes.examples['point_or_thousands'])} may mark thousands or decimals"
        return Conversion(value, numeric=True, doubt=doubt, fix=f'Write {line} (or ".")')
    number = _as_number(table, name, shapes, value, declared.decimal, marks)
    return replace(number, tentative=numbers < shapes.filled or must_be_number) if not number.doubt else number


def _as_number(table: str, name: str, shapes: Shapes, value: Sql, decimal: str | None, marks: set[str]) -> Conversion:
    """Return the conversion to doubles, which has a doubt if the decimal mark is ambiguous."""
    # The column's own values decide its decimal mark if they can, and the rest of the file otherwise.
    options = {decimal} if decimal else _decimal_marks(shapes) or (marks if len(marks) == 1 else set())
    if not options and any(sign in unit for unit in shapes.units for sign in "$£¥"):  # nobody writes $1,200 for $1.20
        options = {"."}
    if len(options) > 1 or (not options and shapes.count("comma_or_thousands")):
        example = shapes.examples["comma" if options else "comma_or_thousands"]
        line = column_line(table, name, '{ kind = "number", decimal = "," }')
        doubt = f"the comma in {quoted(example)} may mark decimals or not"
        return Conversion(value, numeric=True, doubt=doubt, fix=f'Write {line} (or ".")')
    comma = options == {","}
    digits = digits_of(value) if shapes.untidy else value
    if comma or shapes.count("grouped_point", "comma_or_thousands", "spaced"):
        grouping = sql.literal(". '’" if comma else ", '’")  # noqa: RUF001
        # translate drops the characters that have no counterpart.
        digits = sql.text("translate({it}, {grouping}, '')", it=digits, grouping=grouping)
    if comma:
        digits = sql.text("replace({it}, ',', '.')", it=digits)
    number = sql.text("case when isfinite(try_cast({it} as double)) then try_cast({it} as double) end", it=digits)
    if decimal and shapes.count(
        *(("point", "grouped_point") if comma else ("comma",))
    ):  # 1,5 under a declared point is not 15
        wrong = sql.literal(r".*\.\d{0,2}|.*\.\d{4,}" if comma else r".*,\d{0,2}|.*,\d{4,}")
        number = sql.text(
            "case when not regexp_full_match({value}, {wrong}) then {it} end", value=value, wrong=wrong, it=number
        )
    return Conversion(number, decimal="," if comma else "." if shapes.count("comma_or_thousands") else None)
