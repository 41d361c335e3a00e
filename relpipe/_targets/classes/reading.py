"""The target column: which rows have a label, what the classes are, and whether they can be learned at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from relpipe._core import log
from relpipe._core.errors import DataError
from relpipe._core.evidence import TargetType
from relpipe._core.names import counted, listed, option, quoted
from relpipe._core.options import TaskOptions
from relpipe._core.schema import Column
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._io.source import MISSING_MARKERS
from relpipe._schema.database import StagedDatabase
from relpipe._schema.respelling import NUMBER, respelled, same_meanings
from relpipe._schema.row_names import class_names
from relpipe._schema.schema_file import column_line
from relpipe._schema.shapes import tidied
from relpipe._schema.staging import StagedTable
from relpipe._targets.classes.scoring import ClassTarget
from relpipe._targets.numbers.scoring import NumberTarget
from relpipe._targets.written import as_written, row_id

_WORDS = ("none", "nil", "-", "--", ".", "inf", "-inf", "infinity", "-infinity")  # among words, as likely classes
_NOT_A_WORD = re.compile(r"[-+]?[\d.,]+|true|false|yes|no", re.IGNORECASE)
_FEW_CLASSES = 20


class ContinuousTarget(DataError):
    """The target cannot be classified, since it is a number."""


@dataclass(frozen=True)
class Target:
    """The target column, with the SQL that reads its labels."""

    table: StagedTable
    column: str
    labels: Sql  # (row, label, value) for every target row: the class as text, and in its own type
    missing: Sql  # the labels that stand for no label
    classes: pd.DataFrame  # (label, value, members, perhaps name), in class order
    given: bool = False  # whether the classes are a model's or a caller's, and not those of the labels
    numbers: NumberTarget | None = None  # for a number, whose `classes` are its ranges

    @property
    def names(self) -> dict[str, str]:
        """The name of each class that is a key to a row with a name, by its label."""
        pairs = zip(self.classes["label"], self.classes.get("name", self.classes["label"]), strict=True)
        return {label: name for label, name in pairs if name != label}

    @property
    def type(self) -> TargetType:
        return self.numbers or ClassTarget(self.classes)


def find_column(database: StagedDatabase, table_name: str, column_name: str) -> tuple[StagedTable, str, str]:
    """Return the table, the column, and both as a message names them."""
    if table_name in database.passed_over:
        raise database.passed_over[table_name]
    table = database.tables[table_name]
    column = table.find(column_name)
    name = quoted(f"{table.name}.{column}")
    if column in table.primary_key:
        raise DataError(f"the target {name} is an id: it is the table's key. Choose a column whose values repeat.")
    if table.profiles[column].family in ("list", "other"):
        one_item = f", or add one such as list_contains({sql.name(column)}, 'ITEM') to ask about one item"
        raise DataError(
            f"the target {name} is of type {table.profiles[column].type}. Choose a column of plain values"
            f"{one_item * (table.profiles[column].family == 'list')}."
        )
    return table, column, name


def select_labels(table: StagedTable, text: Sql, value: Sql) -> Sql:
    """Return a SELECT of each row's id, label and value."""
    select = 'select {id} as "row", {text} as label, {value} as value from {rows}'
    return sql.text(select, id=row_id(table, "typed"), text=text, value=value, rows=table.with_written)


def blank_target(database: StagedDatabase, table_name: str, column_name: str, classes: pd.DataFrame) -> Target:
    """Return a target with the caller's classes, none of whose labels is read from the source."""
    table, column, _ = find_column(database, table_name, column_name)
    nothing = sql.text("cast(null as varchar)")
    return Target(table, column, select_labels(table, nothing, nothing), sql.literal(""), classes, given=True)


def read_saved_target(
    database: StagedDatabase, table_name: str, column_name: str, classes: pd.DataFrame, options: TaskOptions
) -> Target:
    """Read today's labels for a model that knows these classes. Perhaps none is known, or some are new."""
    table, column, name = find_column(database, table_name, column_name)
    text, known = as_written(database, table, column)[0], list(classes["label"])
    found = database.engine.frame(sql.step("task/classes", labels=select_labels(table, text, text), missing=""))
    members = {
        label: count for label, count in zip(found["label"], found["members"], strict=True) if label not in known
    }
    # An export that turned 1 into 1.0, or True into true, did not make new classes.
    same = same_meanings(members, known)
    plain = dict.fromkeys((each for each in known if each.lower() not in MISSING_MARKERS), 0)
    missing = options.missing if options.missing is not None else _missing_labels(name, members | plain, None)
    missing = [each.strip() for each in missing]
    if new := [label for label in members if label not in same and label not in missing]:
        log.warn(
            f"{name} has the class {listed(new)} ({counted(sum(members[it] for it in new), 'row')}), which the model "
            "never saw. Those labels are not used, and it is never predicted. Fit again to learn it."
        )
    if same:
        text = respelled(text, same)
    excluded = sql.commas(map(sql.literal, ["", *missing]))
    return Target(table, column, select_labels(table, text, text), excluded, classes, given=True)


def read_target(database: StagedDatabase, table_name: str, column_name: str, options: TaskOptions) -> Target:
    """Read the labels, decide which stand for "missing", and check that the classes can be learned."""
    table, column, name = find_column(database, table_name, column_name)
    text, value = as_written(database, table, column)
    found = database.engine.frame(sql.step("task/classes", labels=select_labels(table, text, value), missing=""))
    missing = _missing_labels(name, dict(zip(found["label"], found["members"], strict=True)), options.missing)
    if found["value"][~found["label"].isin(missing)].isna().any():  # a class such as NA that the type cannot hold
        value = text
    labels, excluded = select_labels(table, text, value), sql.commas(map(sql.literal, ["", *missing]))
    classes = database.engine.frame(sql.step("task/classes", labels=labels, missing=excluded))
    _check_classes(database, table, column, classes, options)
    _report_spellings(database, table, column)
    _report_equal_numbers(name, list(classes["label"]))
    classes["name"] = class_names(database, table.name, column, list(classes["label"]))
    return Target(table, column, labels, excluded, classes)


def _missing_labels(name: str, members: dict[str, int], given: Sequence[str] | None) -> list[str]:
    doubtful = [label for label in members if label.lower() in MISSING_MARKERS]
    others = [label for label in members if label not in doubtful]
    if given is not None:
        for label in (each for each in given if each.strip() and each.strip() not in members):
            log.warn(f"--missing {quoted(label)} matches no value of {name}.")
        return [label.strip() for label in given]
    not_words = all(map(_NOT_A_WORD.fullmatch, others))
    codes = not not_words and all(re.fullmatch("[A-Z]{2,5}", label) for label in others)  # EU, APAC, NA
    missing = [label for label in doubtful if not_words or not (label.lower() in _WORDS or (label == "NA" and codes))]
    for label in doubtful:
        start = f"{quoted(label)} in {name} ({counted(members[label], 'row')}) is read as"
        if label in missing:
            log.warn(f'{start} missing, not as a class. Pass --missing "" to make only blanks missing.')
        else:
            log.warn(f"{start} a class, not as missing. Pass --missing {quoted(label)} to predict those rows.")
    return missing


def _check_classes(
    database: StagedDatabase, table: StagedTable, column: str, classes: pd.DataFrame, options: TaskOptions
) -> None:
    name = quoted(f"{table.name}.{column}")
    count, known = len(classes), int(classes["members"].sum())
    if not count:
        raise DataError(f"the target {name} has no known label. Fill it in for some rows of each class.")
    if count == 1:
        only = quoted(classes["label"][0])
        raise DataError(f"the target {name} has only one class, {only}. Label some rows of another class too.")

    described, profile = database.columns[table.name][column], table.profiles[column]
    vouched_for = described.origin == "declared" and described.kind in ("category", "entity", "boolean")
    vouched_for = vouched_for or any(key.table == table.name and key.columns == (column,) for key in database.keys)
    seldom_repeats = count > 0.9 * known and (known > _FEW_CLASSES or known * 2 > table.rows > 4)
    override = "or write " + column_line(table.name, column, '"category"')
    are_numbers = described.kind == "number" or (seldom_repeats and profile.family in ("whole", "real"))
    if not vouched_for and (are_numbers or described.kind == "date"):
        fractional = profile.family == "real"
        if (
            count > 5 * _FEW_CLASSES
            or (count > _FEW_CLASSES and (fractional or count * 25 > known))
            or (fractional and count * 2 > known)
        ):
            what = "a continuous number" if not seldom_repeats or fractional else "an id or a continuous number"
            found = f"the target {name} is {what} ({count:,} different values)."
            if described.kind == "date":
                raise DataError(f"{found} Cut it into classes first, {override}.")
            raise ContinuousTarget(f"{found} Use `relpipe regress`, cut it into classes, {override}.")
    conversion = table.conversions.get(column)
    if not vouched_for and conversion and conversion.numeric and (seldom_repeats or count > options.max_classes):
        raise ContinuousTarget(
            f"the target {name} holds {count:,} different numbers. Use `relpipe regress`, {override}."
        )
    if described.kind == "duration" and (seldom_repeats or count > options.max_classes):
        raise ContinuousTarget(
            f"the target {name} holds {count:,} different lengths of time. Use `relpipe regress`, {override}."
        )
    if described.kind == "list":
        _report_lists(table, described, classes)
    if not vouched_for and seldom_repeats:
        raise DataError(
            f"the target {name} is an id: {count:,} different values in {known:,} rows. "
            f"Choose a column whose values repeat, {override}."
        )
    if count > options.max_classes:
        raise DataError(
            f"the target {name} has {count:,} classes, past the limit of {options.max_classes:,}. "
            f"Merge the rare ones, or raise {option('max_classes')}."
        )


def _report_lists(table: StagedTable, column: Column, classes: pd.DataFrame) -> None:
    """Warn that each combination of items is a class, and show how to ask about the commonest item."""
    items, separator = Counter[str](), column.separator or ","
    for label, members in zip(classes["label"], classes["members"], strict=True):
        items.update(dict.fromkeys(filter(None, (it.strip(" []\"'") for it in label.split(separator))), members))
    item = max(items, key=items.__getitem__, default="")
    has_item = sql.text("contains({it}, {item})", it=sql.name(column.name), item=item)
    if sum(item in other for other in items) > 1:  # Music is a part of Musical
        split = table.profiles[column.name].as_items(sql.name(column.name), separator)
        has_item = sql.text("list_contains({items}, {item})", items=split, item=item)
    log.warn(
        f"{quoted(f'{table.name}.{column.name}')} holds lists, so each of its {len(classes):,} different lists of "
        f"{len(items):,} items is a class. To ask about one item, predict a column that says whether a row has it, "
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
    if groups := [listed(each) for each in spellings.values() if len(each) > 1]:
        log.warn(
            f"{name} has labels that spell one number in different ways: {'; '.join(groups[:3])}. "
            "Each spelling is another class. Correct them in the source if they are the same."
        )
