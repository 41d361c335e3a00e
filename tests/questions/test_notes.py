"""A note, and each piece of advice in it, appears only where it says something of the data."""

import numpy as np
import pandas as pd
import pytest

from helpers import rows, save

ROWS = np.arange(40)
SET_TIME = "Set `time` for a table"
DECLARE_KIND = "Declare a kind"


def dates(days):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")


def accounts(**columns):
    return pd.DataFrame({"account_id": ROWS + 100, "reviewed": dates(ROWS + 50), "label": ["a", "b"] * 20} | columns)


def with_owners(**columns):
    """Accounts, and a parent that has some columns beside its key."""
    owners = pd.DataFrame({"owner_id": [7, 8, 9, 10]} | columns)
    return {"account": accounts(owner_id=ROWS % 4 + 7), "owner": owners}


def with_visits(**columns):
    """Accounts, and a child that has some columns beside its key."""
    return {"account": accounts(), "visit": pd.DataFrame({"account_id": ROWS // 2 + 100} | columns)}


@pytest.fixture
def notes_on(caplog):
    """A function that gives all that is logged on the way to a task."""

    def logged(source, target="account.label", **options):
        caplog.clear()
        with caplog.at_level("INFO", "relpipe"):
            rows(source, "select count(*) from known", target, **options)
        return "\n".join(caplog.messages)

    return logged


def test_a_single_table_with_a_given_time_has_no_note(notes_on):
    assert notes_on({"account": accounts()}, time="reviewed") == ""


@pytest.mark.parametrize(
    ("columns", "is_cautioned"),
    [
        ({"tier": ["gold", "gold", "tin", "tin"]}, True),
        ({}, False),
        ({"country": "France"}, False),
        ({"last_login": dates([60, 70, 80, 90])}, False),
    ],
    ids=["in use", "none", "constant", "left out as overwritten"],
)
def test_a_parents_other_columns_are_cautioned_of_only_if_one_is_used(columns, is_cautioned, notes_on):
    notes = notes_on(with_owners(joined=dates([1, 2, 3, 4]), **columns), time="reviewed")
    assert 'rows by "owner.joined"' in notes
    assert ('The other columns of "owner" are as they stand today' in notes) == is_cautioned


def test_a_parent_without_a_time_is_cautioned_of_only_if_a_column_is_used(notes_on):
    tables = with_owners(tier=["gold", "gold", "tin", "tin"])
    assert 'All rows of "owner" count' in notes_on(tables, time="reviewed")
    notes = notes_on(tables, time="reviewed", ignore=["owner.tier"])
    assert "account.owner_id -> owner" in notes
    assert "All rows" not in notes and "Only what is earlier" not in notes


def test_children_and_links_without_a_time_are_cautioned_of_even_without_columns(notes_on):
    links = pd.DataFrame({"from_account_id": ROWS // 2 + 100, "to_account_id": ROWS * 7 % 40 + 100})
    assert 'All rows of "visit" count' in notes_on(with_visits(), time="reviewed")
    assert 'All links of "link" count' in notes_on({"account": accounts(), "link": links}, time="reviewed")


@pytest.mark.parametrize(
    ("columns", "is_advised"),
    [
        ({"pages": ROWS % 5}, False),
        ({"date": dates(ROWS)}, False),
        ({"date": dates(ROWS), "booked": dates(ROWS - 3)}, True),
    ],
    ids=["no date", "one date", "two dates"],
)
def test_setting_a_time_is_advised_only_where_another_column_could_be_it(columns, is_advised, notes_on):
    notes = notes_on(with_visits(**columns), time="reviewed")
    assert ('rows by "visit.date"' if "date" in columns else 'All rows of "visit" count') in notes
    assert (SET_TIME in notes) == is_advised


def test_where_times_are_numbers_another_number_could_be_one(notes_on):
    tables = with_visits(played=ROWS % 9) | {"account": accounts(season=ROWS % 9)}
    assert SET_TIME in notes_on(tables, time="season")


def test_setting_a_time_is_not_advised_where_it_is_set(notes_on, tmp_path):
    source = save(tmp_path, with_visits(date=dates(ROWS), booked=dates(ROWS - 3)))
    (source / "relpipe.toml").write_text('version = 1\n[tables.visit]\ntime = "date"\n')
    notes = notes_on(source, time="reviewed")
    assert 'rows by "visit.date"' in notes and SET_TIME not in notes


@pytest.mark.parametrize(
    ("values", "reason", "is_advised"),
    [(2024, "constant", False), (np.nan, "empty", False), (ROWS * 37 % 41 + 5000, "hardly ever repeated", True)],
    ids=["constant", "empty", "varied"],
)
def test_declaring_a_kind_is_advised_only_for_a_column_that_varies(values, reason, is_advised, notes_on):
    notes = notes_on({"account": accounts(ticket_id=values)})
    assert "Columns left out: account.ticket_id (" in notes and reason in notes
    assert (DECLARE_KIND in notes) == is_advised
