"""Markov logic, against worlds enumerated in plain Python."""

import contextlib
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import relpipe
from helpers import accuracy, frames, network, run, save
from relpipe._graph.logic.syntax import parse

LABELS = [None, None, None, None, None, "A", "B", "C"]
COLORS = ["red", "red", "blue", "blue", "red", "blue", "red", "blue"]
TEAMS = [1, 1, 2, 2, 1, 1, 2, 3]
LINKS = [(0, 1), (1, 2), (2, 0), (3, 2), (4, 3), (5, 0), (4, 6), (7, 3)]
ROWS = range(8)
TABLES = frames(
    node={"id": ROWS, "color": COLORS, "team_id": TEAMS, "label": LABELS},
    link={"source": [a for a, _ in LINKS], "target": [b for _, b in LINKS]},
)
TEAMMATES = [(x, y) for x, y in itertools.permutations(ROWS, 2) if TEAMS[x] == TEAMS[y]]

# Each text, and the weight that it gives a world, up to a constant.
THEORIES = {
    "implication": (
        """1.5 link(x, y) ^ label(x, c) => label(y, c)
        0.8 color(x, "red") => label(x, A)
        -0.7 link(x, y) ^ label(x, B) => label(y, C)""",
        lambda w: (
            sum(1.5 * (w[x] == w[y]) - 0.7 * (w[x] != "B" or w[y] == "C") for x, y in LINKS)
            + 0.8 * sum(COLORS[x] != "red" or w[x] == "A" for x in ROWS)
        ),
    ),
    "three rows, equality and a closed world": (
        """0.9 link(x, y) ^ link(y, z) ^ label(x, A) => label(y, B) v label(z, A) v label(z, C)
        0.3 !link(x, y) ^ x != y ^ label(x, c) => !label(y, c)
        1.2 label(x, A) <=> color(x, "blue")""",
        lambda w: (
            0.9 * sum(w[x] != "A" or w[y] == "B" or w[z] != "B" for x, y in LINKS for v, z in LINKS if v == y)
            + 0.3 * sum(w[x] != w[y] for x, y in itertools.permutations(ROWS, 2) if (x, y) not in LINKS)
            + 0.6 * sum((w[x] == "A") == (COLORS[x] == "blue") for x in ROWS)
        ),
    ),
    "shared entity": (
        """2 shares("team_id", x, y) ^ label(x, c) => label(y, c)
        -1 shares("team_id", x, y) ^ label(x, A) => label(y, B)
        1 link(x, y) ^ label(x, c) => label(y, c)""",
        lambda w: (
            sum((2 * (w[x] == w[y]) - (w[x] != "A" or w[y] == "B")) / (TEAMS.count(TEAMS[x]) - 1) for x, y in TEAMMATES)
            + sum(w[x] == w[y] for x, y in LINKS)
        ),
    ),
    "hard": (
        """link(x, y) ^ color(x, k) ^ color(y, k) ^ label(x, c) ^ x != 4 => label(y, c).
        0.7 link(x, y) ^ label(x, A) => label(y, B)
        0.4 label(x, C)""",
        lambda w: (
            0.7 * sum(w[x] != "A" or w[y] == "B" for x, y in LINKS) + 0.4 * w.count("C")
            if all(w[x] == w[y] for x, y in LINKS if COLORS[x] == COLORS[y] and x != 4)
            else -math.inf
        ),
    ),
}


@pytest.fixture
def classify(tmp_path):
    def classify(rules, tables=TABLES, target="node.label", **options):
        (tmp_path / "rules.mln").write_text(rules)
        return relpipe.classify(tables, target, method="mln", rules=tmp_path / "rules.mln", **options)

    return classify


def worlds(weigh):
    return {world: weigh([*world, *"ABC"]) for world in itertools.product("ABC", repeat=5)}


@pytest.mark.parametrize(
    ("theory", "inference"),
    [each for each in itertools.product(THEORIES, ["mc-sat", "gibbs"]) if each != ("hard", "gibbs")],
)
@pytest.mark.slow
def test_sampling_gives_the_exact_marginals(theory, inference, classify):
    rules, weigh = THEORIES[theory]
    odds = {world: math.exp(weight) for world, weight in worlds(weigh).items()}
    exact = [[sum(p for w, p in odds.items() if w[x] == c) / sum(odds.values()) for c in "ABC"] for x in range(5)]
    found = classify(rules, inference=inference, samples=60_000)
    np.testing.assert_allclose(found[["p_A", "p_B", "p_C"]], exact, atol=0.015)


@pytest.mark.parametrize("theory", THEORIES)
@pytest.mark.slow
def test_map_finds_the_exact_optimum(theory, classify):
    rules, weigh = THEORIES[theory]
    weights = worlds(weigh)
    assert weights[tuple(classify(rules, inference="map")["prediction"])] == pytest.approx(max(weights.values()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_map_finds_the_optimum_of_a_frustrated_network(seed, classify):
    random = np.random.default_rng(seed)
    pairs = {pair: round(random.normal(), 2) for pair in itertools.combinations(range(12), 2) if random.random() < 0.4}
    states = np.array(list(itertools.product([0, 1], repeat=12)))
    weights = sum(weight / 2 * (states[:, x] == states[:, y]) for (x, y), weight in pairs.items())
    rules = "\n".join(f"{weight} label({x}, A) <=> label({y}, A)" for (x, y), weight in pairs.items())
    found = classify(rules, frames(node={"id": range(14), "label": [*[None] * 12, "A", "B"]}), inference="map")
    assert weights[(states == (found["prediction"] == "B").to_numpy()).all(axis=1)] == pytest.approx(weights.max())


@pytest.mark.parametrize("inference", ["mc-sat", "gibbs"])
def test_a_weighted_implication_with_both_atoms_unknown(inference, classify):
    """Three worlds weigh e^w and one weighs 1."""
    tables = frames(person={"id": ["Ann", "Bo", "Cy", "Di"], "smokes": pd.array([None, None, True, False])})
    found = classify("1.5 smokes(Ann) => smokes(Bo)", tables, "person.smokes", inference=inference, samples=40_000)
    e = math.exp(1.5)
    assert found["p_True"].tolist() == pytest.approx([(e + 1) / (3 * e + 1), 2 * e / (3 * e + 1)], abs=0.01)


@pytest.mark.parametrize("inference", ["mc-sat", "gibbs"])
def test_a_large_clique_turns_over_as_often_as_its_score_says(inference, classify):
    """Thirty rows agree so strongly that no chain of single changes leads from one class to the other."""
    tables = frames(node={"id": range(32), "team_id": [1] * 30 + [2, 3], "label": [*[None] * 30, "A", "B"]})
    rules = '4 shares("team_id", x, y) ^ label(x, c) => label(y, c)\n0.03 label(x, A)'
    odds = [math.comb(30, k) * math.exp(0.03 * k + 4 * (k * (k - 1) + (30 - k) * (29 - k)) / 29) for k in range(31)]
    found = classify(rules, tables, inference=inference, samples=20_000)
    assert found["p_A"].mean() == pytest.approx(np.average(range(31), weights=odds) / 30, abs=0.05)


def weights_of(predictions):
    return {text: float(weight) for weight, text in (line.split(maxsplit=1) for line in predictions.attrs["model"])}


@pytest.mark.parametrize("learning", ["generative", "discriminative"])
def test_learning_recovers_the_weights_that_made_the_data(learning, classify):
    """Independent pairs, drawn exactly from 0.5 label(x, A) and 1.2 link(x, y) ^ label(x, A) => label(y, B)."""
    states = list(itertools.product("AB", repeat=2))
    odds = np.exp([0.5 * state.count("A") + 1.2 * (state != ("A", "A")) for state in states])
    drawn = np.array(states)[np.random.default_rng(0).choice(4, 6000, p=odds / odds.sum())].ravel()
    link = {"source": range(0, 12_000, 2), "target": range(1, 12_000, 2)}
    tables = frames(node={"id": range(12_001), "label": [*drawn, None]}, link=link)
    found = classify("label(x, A)\nlink(x, y) ^ label(x, A) => label(y, B)", tables, weight_learning=learning)
    assert list(weights_of(found).values()) == pytest.approx([0.5, 1.2], abs=0.12)


def test_discriminative_learning_maximizes_the_joint_likelihood_and_generative_the_pseudo_likelihood(classify):
    """On stars whose leaves agree more than the rule can say, the two optima differ."""
    links, rule = [(0, 1), (0, 2), (0, 3)], "link(x, y) ^ label(x, c) => label(y, c)"
    stars = ["AAAA", "BBBB"] * 400 + ["ABBB", "BAAA"] * 100

    def agree(star):
        return sum(star[x] == star[y] for x, y in links)

    def flipped(star, at):
        return [*star[:at], "AB"[star[at] == "A"], *star[at + 1 :]]

    grid = np.arange(0, 2, 0.005)
    pseudo = -sum(np.logaddexp(0, grid * (agree(flipped(s, at)) - agree(s))) for s in stars for at in range(4))
    optimum = {"discriminative": math.log(0.8 / 0.2), "generative": grid[pseudo.argmax()]}
    assert optimum["discriminative"] - optimum["generative"] > 0.25
    link = pd.DataFrame(
        [(4 * at + x, 4 * at + y) for at in range(1000) for x, y in links], columns=["source", "target"]
    )
    tables = {"node": pd.DataFrame({"id": range(4001), "label": [*"".join(stars), None]}), "link": link}
    for learning, expected in optimum.items():
        assert weights_of(classify(rule, tables, weight_learning=learning))[rule] == pytest.approx(expected, abs=0.1)


@pytest.mark.slow
def test_the_printed_model_is_a_file_of_rules_that_predicts_the_same(classify):
    tables, truth = network(200)
    tables["node"]["team_id"] = truth.map(ord) * 10 + truth.index % 7
    learned = relpipe.classify(tables, "node.label", method="mln", inference="gibbs")
    assert accuracy(learned, truth) > 0.9
    for text in (
        'linked("link.target", x, y) ^ label(x, c) => label(y, c)',
        'shares("team_id", x, y) ^ label(x, c) => label(y, c)',
    ):
        assert weights_of(learned)[text] > 0.2
    again = classify("\n".join(learned.attrs["model"]), tables, inference="gibbs")
    np.testing.assert_allclose(again.filter(like="p_"), learned.filter(like="p_"), atol=0.01)


@pytest.mark.slow
def test_the_command_prints_weights_beside_clauses(tmp_path):
    arguments = ("classify", save(tmp_path, network()[0]), "node.label", "--method", "mln", "--samples", 10)
    brief, whole = run(*arguments).stderr, run(*arguments, "--show-model").stderr
    assert "label(x, c) => label(y, c)" in brief and "--show-model prints all" in brief
    assert """has_feature(x, "color = 'red'") => label(x, "a")""" in whole


def test_alchemys_own_rules_run_on_its_own_data(data, tmp_path):
    rules = "\n".join(line for line in (data / "uw-cse" / "uw.mln").read_text().splitlines() if "EXIST" not in line)
    with pytest.raises(relpipe.DataError, match="EXIST is not supported"):
        relpipe.evaluate(data / "uw-cse", "person.professor", methods="mln", rules=data / "uw-cse" / "uw.mln")
    path = tmp_path / "universal.mln"
    path.write_text(rules)
    assert relpipe.evaluate(data / "uw-cse", "person.professor", methods="mln", rules=path).results[-1].accuracy > 0.95


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("EXIST y link(x, y) ^ label(x, A)", "EXIST is not supported"),
        ("label(mother(x), A)", "functions are not supported"),
        ("label(x, A) =>", "expected an atom"),
        ("label(x, A) & label(y, A)", 'found "&"'),
        ("2 label(x, A).", "or a final period"),
        ("lnk(x, y) => label(x, A)", 'Did you mean "link"'),
        ("link(x) => label(x, A)", '"link" takes 2 arguments: source, target'),
        ("team_id(x, t) ^ t > 1 => label(x, A)", "comparisons are not supported"),
        ("1 label(x, D)", 'the target has no class "D"'),
        ("label(x, A) v z = w", "nothing says what z ranges over"),
        ('shares("team_id", x, y) => label(x, A)', "shares has one form"),
        (" v ".join(f"(label({n}, A) ^ label({n}, B))" for n in range(9)), "more than 256 clauses"),
        ("(" * 500 + "label(x, A)" + ")" * 500, "nests at most"),
    ],
    ids=lambda each: each[:25],
)
def test_a_bad_rule_is_refused_by_line(rule, message, classify):
    with pytest.raises(relpipe.DataError, match=f"rules.mln, line 4: .*{message}"):
        classify(f"/* two\nlines */ label(node, class!) // a declaration\n\n{rule}")


def test_too_many_groundings_are_refused_before_any_is_made(classify):
    """One hub among many small entities: the mean size of a group would not show its 2.5 billion pairs."""
    size = 100_000
    node = {
        "id": range(size),
        "team_id": np.maximum(np.arange(size), size // 2),
        "label": ["A", "B", None, "A"] * (size // 4),
    }
    with pytest.raises(relpipe.DataError, match=r"about 5,000,\d{3},\d{3} ground clauses.*line 1.*`max_groundings`"):
        classify("team_id(x, t) ^ team_id(y, t) ^ label(x, c) => label(y, c)", frames(node=node))


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        ("1 color(x, Red) => label(x, A)", "line 1 applies to no row"),
        ("1 color(x, Red) => label(x, A)", 'The nearest are "red", "blue"'),
        ("1 color(x, red) => label(x, A)", 'For the one value, write "red"'),
        ("label(x, A).", "broken in 2 of their groundings"),
    ],
)
def test_a_rule_that_cannot_mean_what_it_says_gets_a_warning(rule, warning, classify):
    assert any(warning in each for each in classify(rule).attrs["warnings"])


def test_a_variable_that_joins_the_keys_of_two_tables_gets_a_warning(classify):
    tables = TABLES | frames(sale={"id": ROWS, "node_id": [1, 1, 2, 2, 5, 6, 7, 7], "channel": ["web", "shop"] * 4})
    [warning] = classify('1 sale(x, s, "web") => label(x, A)', tables).attrs["warnings"]
    assert 'x stands for a key of both "sale" and "node"' in warning
    assert not classify('1 sale(s, x, "web") ^ link(x, y) => label(y, A)', tables).attrs["warnings"]


def test_rules_need_the_method_and_the_method_refuses_time(tmp_path):
    with pytest.raises(relpipe.UsageError, match='Add `method="mln"`'):
        relpipe.classify(TABLES, "node.label", rules=tmp_path / "any.mln")
    with pytest.raises(relpipe.UsageError, match="cannot keep to a time"):
        relpipe.classify(network()[0], "node.label", method="mln", time="x")


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*'!^v(),+.="\\{}\n é', "=>", "<=>", "!=", "p(x)", "q(+y,A)", "1.5", "/*", "//", "x"])))
def test_the_parser_raises_only_its_own_error(pieces):
    with contextlib.suppress(relpipe.DataError):
        for formula in parse("".join(pieces), "rules"):
            assert formula.clauses and formula.template.format(*formula.each)


@pytest.mark.slow
def test_one_class_does_not_flood_a_dense_graph():
    """The labeling that scores best under the learned weights gives every hidden row the class b."""
    tables, truth = network(600, shares=(0.6, 0.4), degree=40, homophily=0.4, signal=0, known=0.15)
    predictions = relpipe.classify(tables, "node.label", method="mln", inference="gibbs", samples=100)
    assert (predictions["prediction"] == "a").mean() == pytest.approx(0.6, abs=0.1)
    assert accuracy(predictions, truth) > 0.9


@pytest.mark.slow
def test_hidden_rows_that_are_all_of_one_class_get_it():
    tables, truth = network(600, shares=(0.5, 0.5), degree=12, signal=2, known=1)
    tables["node"]["label"] = truth.mask((truth == "a") & (truth.index % 3 == 0))
    predictions = relpipe.classify(tables, "node.label", method="mln", inference="gibbs", samples=100)
    assert accuracy(predictions, truth) > 0.95
