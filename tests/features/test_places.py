"""Links from places."""

import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import haversine_distances

import relpipe
from helpers import rows, save
from relpipe._graph.nearby import nearest

NEAREST = "select source, target from links where path like 'near(%).nearest'"


def houses(count=900, seed=0):
    """Houses in towns on both sides of the date line, each town with a price of its own. Also the true prices."""
    random = np.random.default_rng(seed)
    towns, levels = random.uniform([60, 176], [66, 184], (60, 2)), random.normal(0, 30, 60)
    town = random.integers(60, size=count)
    lat, lon = (towns[town] + random.normal(0, 0.03, (count, 2))).round(5).T
    area = random.integers(40, 200, count)
    price = 200 + levels[town] + area / 4 + random.normal(0, 5, count)
    table = pd.DataFrame({"id": range(count), "lat": lat, "lon": (lon + 180) % 360 - 180, "area": area})
    return table.assign(price=np.where(table["id"] % 4, price, np.nan)), price


HOUSES, PRICES = houses()


def paths_of(source, **options):
    return {path for (path,) in rows(source, "select distinct path from links", "house.price", **options)}


def test_each_row_is_linked_to_its_ten_nearest_on_the_globe(engine):
    table = HOUSES.head(200)
    distances = haversine_distances(np.radians(table[["lat", "lon"]]))
    expected = {(row, other) for row, order in enumerate(distances.argsort(axis=1)) for other in order[1:11]}
    assert set(rows({"house": table}, NEAREST, "house.price", engine=engine)) == expected


def test_the_join_gives_each_neighbor_with_its_label():
    joined = rows({"house": HOUSES}, 'select "row", neighbor_id, neighbor_area from join_near_lat__lon', "house.price")
    assert {row[:2] for row in joined} == set(rows({"house": HOUSES}, NEAREST, "house.price"))
    assert all(area == HOUSES["area"][neighbor] for _, neighbor, area in joined)


def test_rows_at_one_place_take_turns_and_reach_other_places():
    points = np.repeat(np.arange(8.0), 50)[:, None] * [1, 0]
    sources, targets = nearest(points, 10)
    assert (np.bincount(sources) == 10).all() and np.bincount(targets).max() <= 16 and (sources != targets).all()
    assert len(set(zip(sources, targets, strict=True))) == len(sources)
    assert np.mean(points[sources, 0] == points[targets, 0]) == pytest.approx(0.3)


def test_places_are_found_by_their_values_and_other_numbers_are_none():
    random = np.random.default_rng(0)
    assert "near(p, q)" in paths_of({"house": HOUSES.rename(columns={"lat": "p", "lon": "q"})})
    first = random.normal(50, 5, 900)
    for second in (random.normal(20, 3, 900), first / 2 + random.normal(0, 1, 900), random.lognormal(2, 0.6, 900)):
        assert not paths_of({"house": HOUSES.assign(lat=first, lon=second).rename(columns={"lat": "p", "lon": "q"})})
    shares = HOUSES.assign(lat=HOUSES["lat"] / 70, lon=HOUSES["lon"] / 180).rename(columns={"lat": "p", "lon": "q"})
    assert not paths_of({"house": shares})


def test_location_overrules_and_is_checked(tmp_path):
    folder = save(tmp_path, {"house": HOUSES.assign(east=HOUSES["id"] * 37 % 900 + 0.5)})

    def declared(value):
        (folder / "relpipe.toml").write_text(f"version = 1\n[tables.house]\nlocation = {value}\n")
        return paths_of(folder)

    assert not declared("[]")
    assert "near(area, east)" in declared('["area", "east"]')
    for value, message in (('["lat"]', "a latitude and a longitude"), ('["lat", "lng"]', 'no column "lng"')):
        with pytest.raises(relpipe.DataError, match=message):
            declared(value)


def test_a_parent_has_the_place_and_time_hides_later_neighbors():
    site = HOUSES[["id", "lat", "lon"]].head(150)
    sold = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300), "D")
    house = pd.DataFrame({"id": range(300), "site_id": np.arange(300) % 150, "sold": sold, "price": PRICES[:300]})
    links = rows({"house": house, "site": site}, NEAREST, "house.price")
    assert len(links) == 3000 and (0, 150) in links
    timed = rows({"house": house, "site": site}, NEAREST, "house.price", time="sold")
    assert set(timed) == {(source, target) for source, target in links if target < source}


def test_neighbors_help_and_are_named_in_reasons_and_in_the_diagnosis():
    found = relpipe.regress({"house": HOUSES}, "house.price", explain=True)
    assert r2_score(PRICES[::4], found["prediction"]) > 0.9
    assert found["reasons"].str.contains("nearby houses").mean() > 0.5
    assert "near(lat, lon)" in {path.name for path in relpipe.diagnose({"house": HOUSES}, "house.price").paths}


def test_past_memory_the_predictions_are_as_good():
    found = relpipe.regress({"house": HOUSES}, "house.price", max_collect=1000)
    assert r2_score(PRICES[::4], found["prediction"]) > 0.85


def test_blanks_that_fill_a_region_are_validated_as_such():
    is_blank = HOUSES["lat"] > HOUSES["lat"].quantile(0.75)
    found = relpipe.regress({"house": HOUSES.assign(price=np.where(is_blank, np.nan, PRICES))}, "house.price")
    error = np.sqrt(np.mean(np.square(found["prediction"] - PRICES[is_blank])))
    assert found.attrs["expected"]["low"] <= error <= found.attrs["expected"]["high"] and error > 20


def test_a_saved_model_predicts_with_its_neighbors_and_without(tmp_path, caplog):
    model = relpipe.fit({"house": HOUSES}, "house.price", output=tmp_path / "model")
    whole = relpipe.predict({"house": HOUSES}, tmp_path / "model")
    pd.testing.assert_frame_equal(whole, relpipe.regress({"house": HOUSES}, "house.price"))
    with caplog.at_level(logging.INFO, "relpipe"):
        alone = relpipe.predict({"house": HOUSES[::4]}, tmp_path / "model", strict=True)
    assert any("no row is predicted from those near it" in message for message in caplog.messages)
    error, stated = np.sqrt(np.mean(np.square(alone["prediction"] - PRICES[::4]))), alone.attrs["expected"]
    assert stated["low"] <= error <= stated["high"] and stated["estimate"] > model.expected["estimate"]


def test_an_exported_query_does_without_them(tmp_path):
    assert not relpipe.fit({"house": HOUSES}, "house.price", sql=tmp_path / "query.sql").paths
