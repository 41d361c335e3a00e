"""evaluate --by-table."""

import json
import shlex

import numpy as np
import pytest

from helpers import frames, network, run, save


def with_details(**telling):
    """A network, and child tables that each tell the label, or nothing."""
    (tables, truth), random = network(500, homophily=0, signal=0), np.random.default_rng(1)
    for name, tells in telling.items():
        hint = name + truth if tells else random.choice(list("xyz"), 500)
        tables |= frames(**{name: {"node_id": np.repeat(range(500), 2), "sort": np.repeat(hint, 2)}})
    return tables


def test_a_tables_loss_is_what_ignoring_it_costs(tmp_path):
    source = save(tmp_path, with_details(visit=True, **{"old log": False}))
    asking = ("evaluate", source, "node.label", "--methods", "ic")
    found = json.loads(run(*asking, "--by-table", "--format", "json").stdout)
    without = json.loads(run(*asking, "--ignore", "visit", "--format", "json").stdout)
    first, *others = found["tables"]
    assert list(first) == ["name", "loss", "low", "high"] and first["name"] == "visit"
    assert first["low"] < found["results"][-1]["accuracy"] - without["results"][-1]["accuracy"] < first["high"]
    assert first["low"] > 0.4 and [it["loss"] for it in others] == pytest.approx([0, 0], abs=0.003)
    flags = shlex.split(" ".join(run(*asking, "--by-table").stdout.split()).rpartition(": ")[2])
    assert flags == ["--ignore", "link", "--ignore", "old log"]


def test_of_two_tables_that_stand_in_for_each_other_one_is_kept(tmp_path):
    source = save(tmp_path, with_details(visit=True, ticket=True))
    said = " ".join(run("evaluate", source, "node.label", "--methods", "ic", "--by-table").stdout.split())
    assert ("--ignore visit" in said) != ("--ignore ticket" in said)
