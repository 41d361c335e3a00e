"""Tables that are printed to a pipe or a file."""

import io

import pandas as pd

from relpipe._core.results import Section
from relpipe._reporting import terminal

CITIES = pd.DataFrame({"city": ["東京", "Reykjavik"], "shops": [120, 7], "note": ["", "[bold]new"]})


def printed(frame, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    terminal.show([Section(frame=frame, title="")], stream)
    stream.seek(0)
    return stream.read().splitlines()


def test_text_lines_up_on_the_left_and_numbers_on_the_right():
    assert printed(CITIES) == [
        "city        shops   note",
        "─────────────────────────────",
        "東京          120",
        "Reykjavik       7   [bold]new",
    ]


def test_a_long_table_looks_like_a_short_one():
    lines = printed(pd.concat([CITIES] * 600))
    assert len(lines) == 1202 and lines[:4] == printed(CITIES)


def test_a_stream_without_box_characters_gets_a_rule_of_hyphens():
    assert printed(CITIES[1:], "ascii")[1] == "-" * 29
