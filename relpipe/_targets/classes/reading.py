"""Reading a column of classes: which rows have a label, what the classes are, and whether they can be learned."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.names import counted, listed, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.base import Engine
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema.database import StagedDatabase
from relpipe._schema.respelling import NUMBER, respelled, same_meanings
from relpipe._schema.row_names import class_names
from relpipe._schema.schema_file import column_line
from relpipe._schema.shapes import tidied
from relpipe._schema.staging import StagedTable
from relpipe._targets.base import LabelSelect, OtherKindOfTarget, full_name, select_labels
from relpipe._targets.written import as_written

# Markers of a missing value that, among other words, are as likely to be classes.
_LIKELY_CLASSES = ("none", "nil", "-", "--", ".", "inf", "-inf", "infinity", "-infinity")
_NOT_A_WORD = re.compile(r"[-+]?[\d.,]+|true|false|yes|no", re.IGNORECASE)
_CODE = re.compile("[A-Z]{2,5}")  # such as EU, APAC or NA
_FEW_CLASSES = 20  # so many different numbers may well be classes
_MANY_CLASSES = 100  # more different numbers than this are not
_ROWS_PER_CLASS = 25  # that whole numbers between those two counts need to be classes
_ALL_DIFFERENT = 0.9  # classes for each known row, past which a column is an id


def read_classes(
    database: StagedDatabase, table: StagedTable, column: str, options: TaskOptions
) -> tuple[LabelSelect, tuple[str, ...], pd.DataFrame]:
    """Return the SELECT of a column's labels, those that stand for no label, and the classes."""
    name = full_name(table, column)
    text, value = as_written(database, table, column)
    written = count_classes(database.engine, select_labels(table, text, value), ())
    missing = _missing_labels(name, _members(written), options.missing)
    if written["value"][~written["label"].isin(missing)].isna().any():  # a class such as NA that the type cannot hold
        value = text
    labels = select_labels(table, text, value)
    classes = count_classes(database.engine, labels, missing)
    _check_classes(database, table, column, classes, options)
    _report_spellings(database, table, column)
    _report_equal_numbers(name, list(classes["label"]))
    classes["name"] = class_names(database, table.name, column, list(classes["label"]))
    return labels, missing, classes


def read_as_saved(
    database: StagedDatabase, table: StagedTable, column: str, classes: list[str], options: TaskOptions
) -> tuple[LabelSelect, tuple[str, ...]]:
    """Return the SELECT of today's labels for a model that knows these classes, and those that stand for no label."""
    name = full_name(table, column)
    text, _ = as_written(database, table, column)
    written = _members(count_classes(database.engine, select_labels(table, text, text), ()))
    unknown = {label: rows for label, rows in written.items() if label not in classes}
    respellings = same_meanings(unknown, classes)  # an export that turned 1 into 1.0 did not make a new class
    if options.missing is None:
        plain_classes = {label: 0 for label in classes if label.lower() not in MISSING_MARKERS}
        missing = _missing_labels(name, unknown | plain_classes, None)
    else:
        missing = tuple(label.strip() for label in options.missing)
    if new := [label for label in unknown if label not in respellings and label not in missing]:
        rows = counted(sum(unknown[label] for label in new), "row")
        log.warn(
            f"{name} has the class {listed(new)} ({rows}), which the model never saw. "
            "Those labels are not used, and it is never predicted. Fit again to learn it."
        )
    if respellings:
        text = respelled(text, respellings)
    return select_labels(table, text, text), missing


def count_classes(engine: Engine, labels: Sql, missing: Sequence[str]) -> pd.DataFrame:
    """Return each class's label, value and number of members, in class order."""
    return engine.frame(sql.step("task/classes", labels=labels, missing=as_list(missing)))


def as_list(missing: Sequence[str]) -> Sql:
    """Return the labels that stand for no label as a list of SQL, which always has the blank."""
    return sql.commas(map(sql.literal, ["", *missing]))


def _members(classes: pd.DataFrame) -> dict[str, int]:
    return dict(zip(classes["label"], classes["members"], strict=True))


def _missing_labels(name: str, members: Mapping[str, int], given: Sequence[str] | None) -> tuple[str, ...]:
    """Return the labels that stand for no label: those `given`, or else the usual markers that look like no class."""
    if given is not None:
        for label in given:
            if label.strip() and label.strip() not in members:
                log.warn(f"--missing {quoted(label)} matches no value of {name}.")
        return tuple(label.strip() for label in given)
    markers = [label for label in members if label.lower() in MISSING_MARKERS]
    others = [label for label in members if label not in markers]
    missing = []
    for marker in markers:
        start = f"{quoted(marker)} in {name} ({counted(members[marker], 'row')}) is read as"
        if _is_a_class(marker, others):
            log.warn(f"{start} a class, not as missing. Pass --missing {quoted(marker)} to predict those rows.")
        else:
            log.warn(f'{start} missing, not as a class. Pass --missing "" to make only blanks missing.')
            missing.append(marker)
    return tuple(missing)


def _is_a_class(marker: str, others: Sequence[str]) -> bool:
    """Return whether a marker of a missing value looks like the other labels, as "none" does among words."""
    if all(map(_NOT_A_WORD.fullmatch, others)):
        return False
    return marker.lower() in _LIKELY_CLASSES or (marker == "NA" and all(map(_CODE.fullmatch, others)))


def _check_classes(
    database: StagedDatabase, table: StagedTable, column: str, classes: pd.DataFrame, options: TaskOptions
) -> None:
    """Raise unless there are at least two classes, and they are neither amounts nor ids."""
    name = full_name(table, column)
    count = len(classes)
    known = int(classes["members"].sum())
    if not count:
        raise DataError(f"the target {name} has no known label. Fill it in for some rows of each class.")
    if count == 1:
        only = quoted(classes["label"][0])
        raise DataError(f"the target {name} has only one class, {only}. Label some rows of another class too.")

    described = database.columns[table.name][column]
    is_declared = described.origin == "declared" and described.kind in ("category", "entity", "boolean")
    is_key = any(key.table == table.name and key.columns == (column,) for key in database.keys)
    is_vouched_for = is_declared or is_key
    has_rows_to_judge = known > _FEW_CLASSES or known * 2 > table.rows > 4
    seldom_repeats = count > _ALL_DIFFERENT * known and has_rows_to_judge
    too_many = count > options.max_classes
    override = "or write " + column_line(table.name, column, '"category"')

    if not is_vouched_for:
        _refuse_continuous(table, described, count, known, override, seldom_repeats=seldom_repeats)
    if seldom_repeats or too_many:
        conversion = table.conversions.get(column)
        advice = f"Use `relpipe regress`, {override}."
        if not is_vouched_for and conversion and conversion.numeric:
            raise OtherKindOfTarget(f"the target {name} holds {count:,} different numbers. {advice}")
        if described.kind == "duration":
            raise OtherKindOfTarget(f"the target {name} holds {count:,} different lengths of time. {advice}")
    if described.kind == "list":
        _report_lists(table, described, classes)
    if seldom_repeats and not is_vouched_for:
        raise DataError(
            f"the target {name} is an id: {count:,} different values in {known:,} rows. "
            f"Choose a column whose values repeat, {override}."
        )
    if too_many:
        raise DataError(
            f"the target {name} has {count:,} classes, past the limit of {options.max_classes:,}. "
            f"Merge the rare ones, raise {option('max_classes')}, or list the likeliest with `relpipe recommend`."
        )


def _refuse_continuous(
    table: StagedTable, column: Column, count: int, known: int, override: str, *, seldom_repeats: bool
) -> None:
    """Raise if a column of numbers or dates has too many different values, `count` in `known` rows, to be classes."""
    family = table.profiles[column.name].family
    if column.kind not in ("number", "date") and not (seldom_repeats and family in ("whole", "real")):
        return
    has_fractions = family == "real"
    if has_fractions:
        is_continuous = count > _FEW_CLASSES or count * 2 > known
    else:
        is_continuous = count > _MANY_CLASSES or (count > _FEW_CLASSES and count * _ROWS_PER_CLASS > known)
    if not is_continuous:
        return
    what = "an id or a continuous number" if seldom_repeats and not has_fractions else "a continuous number"
    name = full_name(table, column.name)
    advice = f"Use `relpipe regress`, cut it into classes, {override}."
    if column.kind == "date":
        raise OtherKindOfTarget(f"the target {name} holds {count:,} different dates. {advice}")
    raise OtherKindOfTarget(f"the target {name} is {what} ({count:,} different values). {advice}")


def _report_lists(table: StagedTable, column: Column, classes: pd.DataFrame) -> None:
    """Warn that each combination of items is a class, and show how to ask about the commonest item."""
    items = Counter[str]()
    separator = column.separator or ","
    for label, members in zip(classes["label"], classes["members"], strict=True):
        in_list = (item.strip(" []\"'") for item in label.split(separator))
        items.update({item: members for item in in_list if item})
    item = max(items, key=items.__getitem__, default="")
    has_item = sql.text("contains({column}, {item})", column=sql.name(column.name), item=item)
    if sum(item in other for other in items) > 1:  # Music is a part of Musical
        split = table.profiles[column.name].as_items(sql.name(column.name), separator)
        has_item = sql.text("list_contains({items}, {item})", items=split, item=item)
    log.warn(
        f"{quoted(f'{table.name}.{column.name}')} holds lists, so each of its {len(classes):,} different lists of "
        f"{len(items):,} items is a class. `relpipe recommend` with {option('items', f'{table.name}.{column.name}')} "
        "finds the missing items. To ask about one item, predict a column that says whether a row has it, "
        f"such as {has_item}, and leave this one out with {option('ignore', f'{table.name}.{column.name}')}."
    )


def _report_spellings(database: StagedDatabase, table: StagedTable, column: str) -> None:
    if column not in table.written and table.profiles[column].type != "VARCHAR":
        return
    select = sql.step(
        "columns/case_variants",
        table=table.written_relation if column in table.written else table.relation,
        column=sql.name(column),
        folded=tidied(sql.name("value")),
    )
    if groups := [listed(spellings) for (spellings,) in database.engine.rows(select)]:
        log.warn(
            f"{quoted(f'{table.name}.{column}')} has labels that differ only in case or padding: "
            f"{'; '.join(groups[:3])}. "
            "Padding is ignored, but another case is another class. Correct them in the source if they are the same."
        )


def _report_equal_numbers(name: str, labels: Sequence[str]) -> None:
    """Warn of labels that spell one number. They stay apart: 1.1 and 1.10 may be versions, and 01 and 1 codes."""
    spellings = defaultdict(list)
    for label in filter(NUMBER.fullmatch, labels):
        spellings[Decimal(label.replace(",", "."))].append(label)
    if groups := [listed(same) for same in spellings.values() if len(same) > 1]:
        log.warn(
            f"{name} has labels that spell one number in different ways: {'; '.join(groups[:3])}. "
            "Each spelling is another class. Correct them in the source if they are the same."
        )
