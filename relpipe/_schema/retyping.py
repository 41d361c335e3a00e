"""Giving each text column the type that all of its values fit. Whatever is lost or guessed is reported."""

from collections.abc import Mapping
from dataclasses import replace

from relpipe._core import log
from relpipe._core.names import counted, listed, quoted
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._schema import vocabulary
from relpipe._schema.conversion import Conversion
from relpipe._schema.dates.choice import date_conversions, looks_like_timestamps
from relpipe._schema.numbers.amounts import looks_like_amounts
from relpipe._schema.profiles import MARKERS
from relpipe._schema.schema_file import ColumnRules, column_line
from relpipe._schema.shapes import NUMBER, STRAY_SHARE, WHOLE, Shapes, counted_shapes, digits_of, shapes_of, tidied

_CONVERTED = ("number", "weight", "date")  # whatever their cells look like
_FEWEST_NUMBERS = 5  # different ones. Fewer make categories that lose nothing
_MANY_NUMBERS = 20
_CODE = r"[\p{Lu}\d .:/+-]*\d\p{L}?|\p{L}{1,2}\d+"  # such as PC 17599, 85123A, 1:06.7 and n31


def conversions(
    engine: Engine,
    table: str,
    rules: Mapping[str, ColumnRules],
    keys: frozenset[str],
    *,
    typed: bool,
    rows: int,
    from_model: bool,
) -> dict[str, Conversion]:
    """Decide how to convert each text column. `keys` are the declared keys, which a typed source keeps as they are."""
    relation = sql.table(table)
    texts = [name for name, kind in engine.columns(relation).items() if kind == "VARCHAR"]
    ids = {name for name in texts if typed and name not in rules and (name in keys or vocabulary.is_id(name))}
    names = [name for name in texts if name not in ids or (name not in keys and vocabulary.is_glued_id(name))]
    shapes = shapes_of(engine, relation, names, rows, [name for name, it in rules.items() if it.kind in _CONVERTED])
    numeric = [found for found in shapes.values() if found.filled and found.count(*NUMBER) >= 0.9 * found.filled]
    marks = {mark for found in numeric for mark in _decimal_marks(found)}
    dates = date_conversions(engine, table, shapes, rules, from_model=from_model)

    result = {}
    for name in names:
        declared = rules.get(name, ColumnRules())
        result[name] = dates.get(name) or _as_other(engine, table, name, shapes[name], declared, marks, name in keys)
        result[name] = replace(result[name], percent=any("%" in unit for unit in shapes[name].units))
        if name in ids and not (result[name].dated or result[name].tentative):  # an id after all, which stays as it is
            del result[name]
        elif not declared.kind and looks_like_timestamps(shapes[name]):
            result[name] = replace(result[name], dated=True)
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


def _decimal_marks(shapes: Shapes) -> set[str]:
    """Return the decimal marks that some value of the column uses beyond doubt."""
    return {
        mark
        for mark, sure in ((".", ("point", "grouped_point", "whole_with_point")), (",", ("comma",)))
        if shapes.count(*sure)
    }


def _as_other(
    engine: Engine, table: str, name: str, shapes: Shapes, declared: ColumnRules, marks: set[str], key: bool
) -> Conversion:
    """Return the conversion of a column that holds no dates: to integers, booleans, numbers or tidied text."""
    column = sql.name(name)
    value = shapes.text_of(name)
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
        if declared.kind or key or shapes.count("code") or numbers * 2 <= shapes.filled:
            return as_text
        number = _as_number(table, name, shapes, value, None, marks or {"."}).value
        if _is_named_like_a_code(engine, table, name, shapes, number):
            return as_text
        if numbers < shapes.filled and not _has_only_remarks(engine, table, shapes, value, number):
            return as_text
    in_euros = any("€" in unit for unit in shapes.units) and not must_be_number and not marks
    if in_euros and 0 < shapes.count("whole") < shapes.count("whole", "point_or_thousands") == numbers:
        line = column_line(table, name, '{ kind = "number", decimal = "," }')
        doubt = f"the point in {quoted(shapes.examples['point_or_thousands'])} may mark thousands or decimals"
        return Conversion(value, numeric=True, doubt=doubt, fix=f'Write {line} (or ".")')
    conversion = _as_number(table, name, shapes, value, declared.decimal, marks)
    may_be_key = numbers < shapes.filled or vocabulary.is_id(name)
    return conversion if conversion.doubt else replace(conversion, tentative=may_be_key or must_be_number)


def _is_named_like_a_code(engine: Engine, table: str, name: str, shapes: Shapes, number: Sql) -> bool:
    """Return whether a name such as icd_code keeps decimals as text. It does not where they are plainly amounts."""
    if not vocabulary.is_id(name) or vocabulary.is_surely_id(name):
        return vocabulary.is_id(name)
    if vocabulary.is_glued_id(name) and shapes.count(*NUMBER) > shapes.count(*WHOLE):
        return False
    return not looks_like_amounts(engine, sql.table(table), number)


def _has_only_remarks(engine: Engine, table: str, shapes: Shapes, value: Sql, number: Sql) -> bool:
    """Return whether the words among some numbers are remarks, such as "not measured", that a blank can stand for.

    They are not where the column holds codes (85123A beside 85123), or a few categories (XL beside 38).
    """
    numbers = shapes.count(*NUMBER)
    has_fractions = numbers > shapes.count("whole")
    if shapes.mostly(numbers) and (has_fractions or numbers >= _MANY_NUMBERS):
        return True
    select = sql.step(
        "columns/remarks", table=sql.table(table), value=value, number=number, markers=MARKERS, code=_CODE
    )
    counts = engine.record(select)
    is_varied = has_fractions or counts["numbers"] >= _MANY_NUMBERS
    others = counts["codes"] if is_varied else counts["symbols"]
    return bool(counts["numbers"] >= _FEWEST_NUMBERS and others <= STRAY_SHARE * shapes.filled)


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
