"""DataFrames of pandas and Polars, Arrow tables, and the index that pandas leaves in Parquet."""

import datetime
import json
import zoneinfo
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import clusters
import relpipe
from helpers import features, kinds, network, rows, started
from relpipe._io.readers import pandas_index

NEW_YORK = zoneinfo.ZoneInfo("America/New_York")
DAY = datetime.date(2020, 1, 2)
MORNING = datetime.datetime(2020, 1, 2, 3, 4)
TABLES = network(120)[0]

# What most cells hold, what one cell that no sample meets holds, and how each of the two reads as text.
ODD_CELLS = {
    "a fraction among integers": (1, 2.4, "1.0", "2.4"),
    "a finer decimal": (Decimal(1), Decimal("0.004"), "1.000", "0.004"),
    "a larger decimal": (Decimal("1.5"), Decimal("1E+7"), "1.5", "10000000.0"),
    "a decimal among integers": (7, Decimal("-0.25"), "7.00", "-0.25"),
    "decimals too wide for one type": (Decimal("1E+30"), Decimal("1E-20"), "1e+30", "1e-20"),
    "a decimal that is no number": (Decimal("16777217.5"), Decimal("NaN"), "16777217.5", None),
    "a long id beside a float": (2**53 + 1, 5.0, "9007199254740993", "5"),
    "a huge integer": (1, 2**70, "1", str(2**70)),
    "NumPy's numbers": (np.int8(3), np.float32(0.5), "3.0", "0.5"),
    "a number among booleans": (True, 2, "1", "2"),
    "a time among dates": (DAY, MORNING, "2020-01-02 00:00:00", "2020-01-02 03:04:00"),
    "a zone among none": (
        MORNING,
        MORNING.replace(tzinfo=NEW_YORK),
        "2020-01-02 03:04:00+00",
        "2020-01-02 08:04:00+00",
    ),
    "two zones": (
        pd.Timestamp(MORNING, tz="Asia/Tokyo"),
        MORNING.replace(tzinfo=NEW_YORK),
        "2020-01-01 18:04:00+00",
        "2020-01-02 08:04:00+00",
    ),
    "one value among blanks": (pd.NA, 2.4, None, "2.4"),
    "NaN among floats": (0.5, float("nan"), "0.5", None),
    "a number among words": ("tea", 2.4, "tea", "2.4"),
    "a fraction in a list": ([1, 2], (2.4, None), "[1.0, 2.0]", "[2.4, NULL]"),
    "a fraction in an array": (np.array([1, 2]), np.array([2.4]), "[1.0, 2.0]", "[2.4]"),
    "a set among lists": ([], {"b", "a"}, "[]", "[a, b]"),
    "a fraction in a record": ({"a": 1}, {"a": 2.4}, "{'a': 1.0}", "{'a': 2.4}"),
    "another field in a record": ({"a": 1}, {"b": DAY}, '{"a": 1}', '{"b": "2020-01-02"}'),
    "a list among words": ("tea", ["jam"], "tea", '["jam"]'),
}


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


@pytest.fixture
def pa():
    return pytest.importorskip("pyarrow")


needs_arrow = pytest.mark.needs("Polars and pyarrow")


@pytest.mark.parametrize("case", ODD_CELLS)
def test_a_column_of_objects_is_typed_from_all_of_its_cells(case):
    usual, odd, usual_text, odd_text = ODD_CELLS[case]
    cells = [usual] * 5000
    cells[2501] = odd
    frame = pd.DataFrame({"id": range(5000), "x": pd.Series(cells, dtype=object)})
    read = rows({"t": frame}, "select x::varchar from t where id in (0, 2501) order by id")
    assert read == [(usual_text,), (odd_text,)]
    assert frame["x"][2501] is odd


def test_lists_of_records_arrive_as_json():
    cells = [[{"sku": "a", "n": np.int64(1)}], np.array([{"sku": "b", "price": 2.4, "n": np.nan}]), [], None]
    read = rows({"t": pd.DataFrame({"id": range(4), "x": cells})}, "select x from t order by id")
    expected = [[{"sku": "a", "n": 1}], [{"sku": "b", "price": 2.4, "n": None}], [], None]
    assert [text and json.loads(text) for (text,) in read] == expected


@needs_arrow
@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}], ids=["objects", "Arrow types"])
def test_decimals_that_pandas_read_from_parquet(options, engine, pa, tmp_path):
    prices = [Decimal("1.250")] * 5000
    prices[2501] = Decimal("123456.004")
    columns = {"price": pa.array(prices, pa.decimal128(12, 3)), "wide": pa.array(prices, pa.decimal256(50, 3))}
    pytest.importorskip("pyarrow.parquet").write_table(pa.table(columns), tmp_path / "t.parquet")
    frame = pd.read_parquet(tmp_path / "t.parquet", **options).assign(mixed=pd.Series([1, "a"] * 2500, dtype=object))
    read = rows({"t": frame}, "select sum(price)::varchar, max(wide)::varchar, min(mixed) from t", engine=engine)
    assert read == [(str(sum(prices)), "123456.004", "1")]


@needs_arrow
def test_a_dict_may_mix_the_libraries(engine, pl, pa):
    expected = relpipe.classify(TABLES, "node.label", method="ic")
    node = pl.from_pandas(TABLES["node"]).cast({"color": pl.Categorical, "label": pl.Enum(["c", "b", "a"])})
    mixed = {"node": node.lazy(), "link": pa.table(TABLES["link"]), "other": pd.DataFrame({"y": [0.5]})}
    found = relpipe.classify(mixed, "node.label", method="ic", engine=engine)
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


@clusters.on_spark
def test_a_dict_may_mix_sparks_frames_with_others(spark, pl):
    mixed = {"a": pl.DataFrame({"id": [1, 2]}), "b": spark.range(2), "c": pd.DataFrame({"id": [1]})}
    assert rows(mixed, "select id from a join b using (id) join c using (id)") == [(1,)]


@needs_arrow
def test_the_types_of_polars_and_arrow(engine, pl, pa):
    polars = pl.DataFrame(
        {
            "blank": [None, None],
            "half": pl.Series([1.5, None], dtype=pl.Float16),
            "moment": pl.Series([MORNING.replace(tzinfo=NEW_YORK), None], dtype=pl.Datetime("ns", "America/New_York")),
            "tags": pl.Series([["a", "b"], None], dtype=pl.List(pl.Categorical)),
            "lines": [[{"n": 2}], None],
        }
    )
    unusual = pl.DataFrame({"huge": pl.Series([2**100], dtype=pl.Int128), "x": pl.Series([2.4], dtype=pl.Object)})
    untyped = pl.DataFrame({"items": [[None]], "x": [1.5]})
    coded = pa.chunked_array([pa.array(["b"]).dictionary_encode(), pa.array(["a", None]).dictionary_encode()])
    wide = pa.array([Decimal("0.004"), None, None], pa.decimal256(50, 3))
    arrow = pa.table([coded, wide, pa.array([0.5, None, None], pa.float16())], names=["x", "X", ""])
    with relpipe.connect({"p": polars, "u": unusual, "n": untyped, "a": arrow}, engine=engine) as source:
        select = "select blank, half, hour(moment), tags, lines from p where half > 0"
        [(*plain, tags, lines)] = rows(source, select)
        assert (plain, list(tags), list(lines)) == ([None, 1.5, 8], ["a", "b"], [{"n": 2}])
        assert rows(source, "select x from n") == [(1.5,)]
        assert rows(source, "select huge::varchar, x from u") == [(str(2**100), 2.4)]
        assert rows(source, 'select min(x), count(x), max(X_2), max("column") from a') == [("a", 2, 0.004, 0.5)]
        assert kinds(relpipe.schema(source), "a").keys() == {"x", "X_2", "column"}


@needs_arrow
def test_polars_needs_no_pyarrow(pl):
    script = """
import sys
sys.modules["pyarrow"] = None
import polars, relpipe
print(relpipe.query({"t": polars.LazyFrame({"x": ["tea", "jam"]})}, "select min(x) from t").iat[0, 0])
"""
    assert started("-c", script).communicate() == ("jam\n", "")


@needs_arrow
def test_what_is_no_frame_or_cannot_be_computed_is_named(pl):
    with pytest.raises(relpipe.UsageError, match=r"Polars.*'t' does not"):
        relpipe.schema({"t": pl.Series([1])})
    with pytest.raises(relpipe.DataError, match=r'cannot collect the LazyFrame "t".*nothing'):
        relpipe.schema({"t": pl.LazyFrame({"x": [1]}).select("nothing")})


def sorted_by_label():
    """A table whose unnamed index gives the label away, as after sorting, concatenating or filtering."""
    node = TABLES["node"].drop(columns="color")
    return node.set_axis(
        node["label"].map({"a": 0, "b": 50, "c": 100}).fillna(50).to_numpy() + node["id"].to_numpy() / 7
    )


@needs_arrow
@pytest.mark.parametrize("in_parts", [False, True], ids=["file", "parts"])
def test_an_unnamed_index_in_parquet_is_no_feature(in_parts, engine, pa, tmp_path):
    node, path = sorted_by_label(), tmp_path / "node.parquet"
    if in_parts:
        path.mkdir()
        node[:60].to_parquet(path / "a.parquet")
        node[60:].to_parquet(path / "b.parquet")
    else:
        node.to_parquet(path)
    source = tmp_path.as_uri() if engine == "spark" and in_parts else tmp_path
    assert {name for _, name in features(source, "node.label", engine=engine)} == {"x"}


@needs_arrow
def test_an_unnamed_index_is_no_feature_in_a_frame_of_any_library(pl, pa):
    node = sorted_by_label()
    for frame in (pa.table(node), pl.from_arrow(pa.table(node)), node.set_index("id", append=True)):
        assert {name for _, name in features({"node": frame}, "node.label")} == {"x"}


@needs_arrow
def test_a_named_index_is_a_column_even_where_pandas_stores_only_its_range(engine, pa, tmp_path):
    counted = pd.DataFrame({"x": [0.5, 1.5]}, pd.RangeIndex(10, 14, 2, name="id"))
    listed = pd.DataFrame({"x": [2.5, 3.5, 4.5]}, pd.Index([20, 21, 25], name="id"))
    counted.to_parquet(tmp_path / "one.parquet")
    (tmp_path / "parts.parquet" / "year=2020").mkdir(parents=True)
    for name, frame in (("a", listed), ("b", counted)):
        frame.to_parquet(tmp_path / "parts.parquet" / "year=2020" / f"{name}.parquet")
    with relpipe.connect(tmp_path, engine=engine) as source:
        assert rows(source, "from one order by x") == [(10, 0.5), (12, 1.5)]
        assert rows(source, "select id, year from parts order by x") == [(key, 2020) for key in (10, 12, 20, 21, 25)]
    assert rows({"t": pa.table(counted)}, "from t") == [(10, 0.5), (12, 1.5)]
    assert rows({"t": pa.table(counted).slice(1)}, "from t") == [(1.5,)]  # the range is no longer that of its rows


@needs_arrow
def test_a_model_that_was_fitted_on_an_unnamed_index_keeps_its_predictions(pa, tmp_path, monkeypatch):
    sorted_by_label().to_parquet(tmp_path / "node.parquet")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(pandas_index, "UNNAMED_LEVELS", {})
        relpipe.fit(tmp_path, "node.label", method="ic", output=tmp_path / "model.relpipe")
        expected = relpipe.classify(tmp_path, "node.label", method="ic")
    assert not relpipe.classify(tmp_path, "node.label", method="ic").equals(expected)
    pd.testing.assert_frame_equal(relpipe.predict(tmp_path, tmp_path / "model.relpipe"), expected)
