"""The views against plain Python, on random small databases and on both engines."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

from helpers import dataset_of, write
from relpipe._backends.base import Job
from relpipe._backends.sql.evidence import open_evidence
from relpipe._core.options import Options
from relpipe._engines import sql
from relpipe._features.operands import operands_of
from relpipe._graph.neighbors import aggregated, label_totals


def random_database(seed):
    """Tables t0 to t3 with random keys between them: cycles, diamonds, double keys, NULLs and dangling values."""
    random = np.random.default_rng(seed)
    sizes = [12, *random.integers(3, 9, size=3)]

    def sometimes_null(values):
        return [None if random.random() < 0.15 else value for value in values.tolist()]

    tables = {
        f"t{at}": {
            "id": list(range(size)),
            "x": sometimes_null(random.integers(-20, 20, size) / 4),
            "c": sometimes_null(random.choice(["p", "q", "o'r"], size)),
            "at": sometimes_null(random.integers(5, size=size)),
        }
        for at, size in enumerate(sizes)
    }
    tables["t0"]["y"] = ["a", "b", "c", *sometimes_null(random.choice(list("abc"), 9))]
    pairs = [(0, at) if random.random() < 0.5 else (at, 0) for at in (1, 2)]
    pairs += [tuple(random.integers(4, size=2)) for _ in range(random.integers(2, 5))]
    keys = [(f"t{child}", f"k{number}", f"t{parent}") for number, (child, parent) in enumerate(pairs)]
    for (child, parent), (table, column, _) in zip(pairs, keys, strict=True):
        tables[table][column] = sometimes_null(random.integers(sizes[parent] + 1, size=sizes[child]))
    return {
        name: [dict(zip(t, row, strict=True)) for row in zip(*t.values(), strict=True)] for name, t in tables.items()
    }, keys


def open_task(tables, keys, folder, timed, engine):
    lines = ["version = 1"]
    for name in tables:
        own = ", ".join(
            f'{{ columns = ["{column}"], references = "{parent}" }}' for t, column, parent in keys if t == name
        )
        lines += [f"[tables.{name}]", 'primary_key = ["id"]', f"foreign_keys = [{own}]"]
        lines += ['columns = { x = "number", c = "category", at = "number" }']
    source = {name: pd.DataFrame(rows).astype({"x": float, "at": float, "c": "str"}) for name, rows in tables.items()}
    schema = write(folder, s_toml="\n".join(lines)) / "s.toml"
    task = dataset_of(source, "t0.y", schema, engine, depth=2, time="at" if timed else None)
    task.build_all_views()
    return task


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "timed"])
def timed(request):
    return request.param


@pytest.fixture(scope="module")
def cases(engine, timed, tmp_path_factory):
    """Databases with their tasks. Spark takes a hundred times as long, so it gets one."""
    databases = map(random_database, range(10) if engine == "duckdb" else [3])
    return [
        (tables, open_task(tables, keys, tmp_path_factory.mktemp("case"), timed, engine)) for tables, keys in databases
    ]


def view(task, name):
    return task.views.engine.rows(sql.text("select * from {it}", it=task.views[name]))


def earlier(row, than, timed):
    return not timed or (row["at"] is not None and than["at"] is not None and row["at"] < than["at"])


def reached(tables, start, hops, timed):
    """The literal join, by nested loops."""
    rows = [start]
    for hop in hops:
        (_, (near,)), (table, (far,)) = hop.near, hop.far
        rows = [
            b
            for a in rows
            for b in tables[table]
            if a[near] is not None and a[near] == b[far] and earlier(b, start, timed)
        ]
    return rows


def quote(value):
    return "'" + value.replace("'", "''") + "'"


@pytest.mark.slow
def test_features_and_universal_equal_the_aggregates_of_the_literal_join(cases, timed):
    for tables, task in cases:
        check_content(tables, task, timed)


@pytest.mark.slow
def test_neighbor_views_equal_listed_pairs_and_the_in_memory_aggregates(cases, timed):
    for tables, task in cases:
        check_neighbors(tables["t0"], task, timed)


@pytest.mark.slow
def test_the_totals_of_a_round_equal_those_in_memory(cases):
    for _, task in cases:
        evidence = task.evidence
        expected = label_totals(evidence.relations, evidence.one_hot(), evidence.known)
        with open_evidence(task, Job("model", Options("fit", {"split": "kfold"}))) as tables:
            assert tables.graph.kinds == evidence.kinds
            found = tables.around_sample(tables.graph.neighbors(tables.sampled, range(len(evidence.kinds))))
        assert found[:, :-1] == pytest.approx(expected)


def check_content(tables, task, timed):
    expected, modes = {}, {}
    for path in task.plan.paths.indirect:
        prefix, counts = f"{path.name}." * bool(path.hops), {}
        for start in tables["t0"]:
            row, found = start["id"], reached(tables, start, path.hops, timed)
            if found and path.hops and not path.hops[-1].forward:
                expected[row, f"count({path.name})"] = len(found)
            if not path.many:
                for each in found:
                    expected[row, f"{prefix}x" + " is null" * (each["x"] is None)] = (
                        1 if each["x"] is None else each["x"]
                    )
                    expected[row, f"{prefix}c is null" if each["c"] is None else f"{prefix}c = {quote(each['c'])}"] = 1
                continue
            if numbers := [each["x"] for each in found if each["x"] is not None]:
                for name, function in (("sum", sum), ("avg", np.mean), ("min", min), ("max", max)):
                    expected[row, f"{name}({prefix}x)"] = function(numbers)
            counts[row] = Counter(each["c"] for each in found if each["c"] is not None)
        repeats = any(count > 1 for counter in counts.values() for count in counter.values())
        for row, counter in counts.items():
            modes[row, f"mode({prefix}c)"] = mode = min(counter, key=lambda c: (-counter[c], c), default=None)
            expected |= {(row, f"exists({prefix}c = {quote(c)})"): 1 for c in counter}
            if repeats and counter:
                expected |= {(row, f"count({prefix}c = {quote(c)})"): n for c, n in counter.items()}
                expected[row, f"mode({prefix}c) = {quote(mode)}"] = 1

    history = {each.name for each in task.plan.attributes if each.form == "history"}  # test_history.py checks these

    def about_x_or_c(name):
        column = name.split(" ")[0].rstrip(")").replace("(", ".").split(".")[-1]
        if name in history or " * " in name or " / " in name:  # test_combinations.py checks the latter
            return False
        return column in ("x", "c") or (name.startswith("count(") and " = " not in name)

    found = {(row, name): value for row, name, value in view(task, "features")}
    assert len(expected) > 24
    assert {key: value for key, value in found.items() if about_x_or_c(key[1])} == pytest.approx(expected)

    universal = task.views.engine.frame(sql.text("select * from {it}", it=task.views["universal"])).set_index("row")
    assert sorted(universal.index) == list(range(12))
    for (row, name), value in expected.items():
        if name in universal:
            assert universal.loc[row, name] == pytest.approx(value)
    for (row, name), mode in modes.items():
        assert (None if pd.isna(universal.loc[row, name]) else universal.loc[row, name]) == mode

    given = task.evidence.features  # what the learners get or may pick is what the view shows
    numbers = {each.name for each in given.number_names}
    given = given.with_combinations([it for it in operands_of(task.plan).candidates() if numbers >= set(it.operands)])
    names = [each.name for each in (*given.number_names, *given.indicator_names)]
    matrix = np.nan_to_num(np.hstack([given.numbers, given.indicators.toarray()]))
    assert {(row, names[at]): matrix[row, at] for row, at in np.argwhere(matrix)} == {
        k: v for k, v in found.items() if v
    }


def check_neighbors(nodes, task, timed):
    pairs = [(path, source, target) for path, source, target, _ in view(task, "links")]
    assert all(source != target and earlier(nodes[target], nodes[source], timed) for _, source, target in pairs)
    members = view(task, "memberships")
    pairs += [
        (path, row, other)
        for path, row, entity, _ in members
        for other_path, other, other_entity, _ in members
        if (path, entity) == (other_path, other_entity) and row != other and earlier(nodes[other], nodes[row], timed)
    ]
    expected = Counter((path, row, nodes[other]["y"]) for path, row, other in pairs if nodes[other]["y"])
    around = defaultdict(dict)
    for (path, row, label), count in expected.items():
        around[path, row][label] = count
    modes = {(*key, min(counts, key=lambda label: (-counts[label], label))) for key, counts in around.items()}

    assert {row[:3]: row[3] for row in view(task, "neighbor_count")} == expected
    assert set(view(task, "neighbor_exists")) == set(expected)
    assert set(view(task, "neighbor_mode")) == modes

    evidence = task.evidence
    for aggregate, wanted in (
        ("count", expected),
        ("exists", dict.fromkeys(expected, 1)),
        ("mode", dict.fromkeys(modes, 1)),
    ):
        in_memory = {}
        for relation in evidence.relations:
            values = aggregated(relation.totals(evidence.one_hot())[:, None], aggregate)[:, 0]
            in_memory |= {(relation.name, row, "abc"[label]): values[row, label] for row, label in np.argwhere(values)}
        assert in_memory == pytest.approx(dict(wanted))
