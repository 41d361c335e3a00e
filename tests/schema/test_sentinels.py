"""A far-off spike such as -999 is a blank. A large value that may be real is not."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import frames, rows, run, save, write

RANDOM = np.random.default_rng(0)
CELSIUS = RANDOM.normal(5, 8, 300).round(1)
AGES = RANDOM.integers(18, 90, 300)


def readings(values, spikes):
    return frames(t={"id": range(len(values) + len(spikes)), "x": [*values, *spikes]})


@pytest.mark.parametrize(
    ("values", "spikes"),
    [
        (CELSIUS, [-999] * 30),
        (CELSIUS, [-9999]),
        (CELSIUS, [999.9] * 5 + [-999.9] * 5),
        (CELSIUS, [-32768] * 5),
        (CELSIUS, [1e20] * 5),
        (AGES, [999] * 9 + [998] * 2),
        (AGES + 1930, [-1] * 20),
        (RANDOM.lognormal(7, 1, 300).round(2), [-999] * 20),
        (RANDOM.integers(1, 6, 300), [99] * 20),
    ],
)
def test_a_far_off_spike_is_blank(values, spikes):
    assert rows(readings(values, spikes), "select x from t") == [(x,) for x in [*values, *[None] * len(spikes)]]


@pytest.mark.parametrize(
    ("values", "others"),
    [
        (AGES, [99] * 5),
        (AGES, [999]),
        (AGES, [5000] * 20),
        (AGES * 100 + 50_000, [0] * 50),
        (AGES - 18, [-1] * 20),
        (RANDOM.choice([4.99, 7.99, 9.99, 12.99, 19.99], 300), [99.99] * 20),
        (RANDOM.integers(1, 4, 300), [99] * 20),
    ],
)
def test_a_value_that_may_be_real_is_kept(values, others):
    assert rows(readings(values, others), "select x from t") == [(x,) for x in [*values, *others]]


def test_it_is_noted_and_a_declared_number_keeps_it(tmp_path):
    source = save(tmp_path, readings(CELSIUS, [-999] * 30))
    assert '"t.x" has -999 in 30 rows' in run("schema", source, "-o", source / "relpipe.toml").stderr
    assert rows(source, "select count(x) from t") == [(300,)]  # the written schema changes nothing
    write(source, relpipe_toml='version = 1\n[tables.t.columns]\nx = "number"')
    assert rows(source, "select min(x) from t") == [(-999,)]


@pytest.mark.parametrize("as_text", [False, True])
def test_in_a_target_it_is_a_number_to_predict_or_a_class(as_text, tmp_path, engine):
    grade = np.tile([1, 2, 3, 4, 5, 99], 50)
    table = {"id": range(300), "x": CELSIUS, "y": np.where(np.arange(300) < 20, -999, 2 * CELSIUS), "grade": grade}
    source = save(tmp_path, frames(t=table)) if as_text else frames(t=table)
    predictions = relpipe.regress(source, "t.y", method="ic", engine=engine)
    assert predictions["prediction"].tolist() == pytest.approx(2 * CELSIUS[:20], abs=2)
    assert relpipe.fit(source, "t.y", method="majority", missing="", engine=engine).known == 300
    assert relpipe.fit(source, "t.grade", method="majority", engine=engine).classes == ("1", "2", "3", "4", "5", "99")


def test_a_model_and_its_query_blank_it_in_a_batch_too_small_to_show_it(tmp_path):
    x = np.where(np.arange(300) % 10 == 0, -999, CELSIUS)
    table = pd.DataFrame({"id": range(300), "x": x, "age": AGES, "y": np.where(CELSIUS + AGES / 9 > 11, "a", "b")})
    relpipe.fit({"t": table}, "t.y", method="ic", output=tmp_path / "m", sql=tmp_path / "m.sql")
    batch = table.head(40).assign(y=None)

    def predicted(today):
        return relpipe.predict({"t": today}, tmp_path / "m")["p_a"].tolist()

    expected = predicted(batch.replace(-999, np.nan))
    assert predicted(batch.head(2)) == expected[:2]
    with duckdb.connect() as warehouse:
        warehouse.register("t", batch)
        exported = warehouse.execute((tmp_path / "m.sql").read_text()).df().sort_values("id")
    assert exported["p_a"].tolist() == pytest.approx(expected)
    failed = np.arange(40) < 3  # a sentinel that the fit never saw
    assert predicted(batch.assign(age=batch["age"].mask(failed, 9999))) == predicted(
        batch.assign(age=batch["age"].mask(failed))
    )
