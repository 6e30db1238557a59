from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genbound import CertifiedClassifier, InputError
from genbound.cli.app import main
from genbound.learners.readable.code import Code
from genbound.learners.readable.models import SPLIT, Scorecard, Tree
from genbound.learners.readable.questions import Kind, Question, Wording
from genbound.learners.readable.stump_search import ShortStumps
from genbound.learners.readable.tree_search import ShortTree
from genbound.learners.self_certifying import BoundRows

both = pytest.mark.parametrize("kind", [ShortTree, ShortStumps])


def rows_of(X, y):
    return BoundRows(X[:20], y[:20], X[20:], y[20:], 2, np.zeros(X.shape[1], bool))


def fit(kind, rows):
    return kind(random_state=0).fit_bound(rows, 0.05)


def uniform(n_rows):
    return np.random.default_rng(0).integers(100, size=(n_rows, 5)).astype(float)


def test_the_tree_looks_past_a_first_split_that_reveals_nothing():
    X = (uniform(600) > 49).astype(float)
    rows = rows_of(X, (X[:, 1] != X[:, 3]).astype(int))
    assert fit(ShortTree, rows).evidence(rows)["occam"]["errors"] == 0


def test_stumps_find_two_out_of_three():
    X = (uniform(600) > 49).astype(float)
    rows = rows_of(X, (X[:, :3].sum(axis=1) > 1).astype(int))
    stumps = fit(ShortStumps, rows)
    assert stumps.evidence(rows)["occam"]["errors"] == 0
    assert sorted(question.column for question in stumps.model_.questions) == [0, 1, 2]


@both
def test_a_threshold_may_lie_beyond_the_fixing_rows(kind):
    X = uniform(500)
    X[100::5, 2] += 5000
    X[101::5, 2] += 500
    rows = rows_of(X, (X[:, 2] > 2000).astype(int))
    [question] = fit(kind, rows).model_.questions
    assert 599 <= question.value < 5000


@both
def test_the_length_depends_on_the_fixing_rows_alone(kind):
    X = uniform(300)
    rows = rows_of(X, (X[:, 0] + X[:, 1] > 99).astype(int))
    model = fit(kind, rows).model_
    assert model.bits(Code(replace(rows, X=rows.X * 3, y=1 - rows.y))) == model.bits(Code(rows))
    assert model.bits(Code(replace(rows, fixing_X=rows.fixing_X * 3))) != model.bits(Code(rows))


def text_of(model):
    wording = Wording(["age", "day", "city"], ["no", "yes"], [[], [], ["Rome"]], [0, 1, 0])
    return list(model.lines(wording))


ASKED = [
    Question(0, Kind.AT_MOST_OR_MISSING, 0.3),
    Question(1, Kind.AT_MOST, 1.0),
    Question(2, Kind.EQUAL, 0.0),
]


def test_a_tree_reads_as_it_predicts():
    tree = Tree(3, 2, ASKED, np.array([SPLIT, SPLIT, 1, 0, SPLIT, 1, 0]))
    assert text_of(tree) == [
        "if age <= 0.3 or is missing:",
        "    if day <= 1970-01-02:",
        '        predict "yes"',
        "    else:",
        '        predict "no"',
        'else if city is "Rome":',
        '    predict "yes"',
        "else:",
        '    predict "no"',
    ]
    X = np.array([[np.nan, 1, 5], [0.3, np.nan, 0], [1, 0, 0], [1, 0, np.nan]])
    assert tree.predict(X).tolist() == [1, 0, 1, 0]


def test_a_scorecard_reads_as_it_predicts():
    card = Scorecard(3, 2, ASKED[::2], np.array([1, 1]), np.array([1, 2]), np.array([0, -1]))
    assert text_of(card)[1:] == [
        '   +2  city is "Rome"',
        "   +1  age <= 0.3 or is missing",
        'Predict "yes" if the sum is at least 2, and otherwise "no".',
    ]
    assert card.predict(np.array([[0, 0, np.nan], [1, 0, 0.0]])).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["tree", "stumps"])
def test_gaps_and_categories_are_asked_about(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"city": rng.choice(["Oslo", "Rome", "Bern"], 600), "age": rng.random(600)})
    X.loc[rng.random(600) < 0.3, "age"] = np.nan
    y = (X.city == "Rome") | X.age.isna()
    model = CertifiedClassifier(name, random_state=0, holdout=False).fit(X, y)
    assert model.certificate_.empirical_risk == 0
    assert 'city is "Rome"' in model.estimator_.rules()
    assert "age is missing" in model.estimator_.rules()


def test_fit_prints_and_saves_the_rules_with_dates_as_dates(tmp_path, capsys):
    days = pd.date_range("2024-01-01", periods=10).repeat(20)
    table, out = tmp_path / "orders.csv", tmp_path / "result"
    pd.DataFrame({"day": days, "late": days > "2024-01-04"}).to_csv(table, index=False)
    command = ["fit", table, "--target", "late", "--learner", "tree", "--no-holdout", "--out", out]
    for extra in (["--independent"], ["--independent", "--overwrite"]):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, command), *extra])
        assert "if day <= 2024-01-04:" in capsys.readouterr().out
    assert (out / "model.txt").read_text().startswith("if day <= 2024-01-04:\n")


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        (ShortTree, "nodes", [0, SPLIT, 1]),
        (ShortTree, "nodes", [SPLIT, 0, 2]),
        (ShortTree, "column", [5]),
        (ShortStumps, "kind", [9]),
        (ShortStumps, "labels", [2]),
        (ShortStumps, "points", [-(2**63)]),
    ],
)
def test_a_damaged_model_is_refused(kind, field, value):
    X = uniform(100)
    state = fit(kind, rows_of(X, (X[:, 0] > 50).astype(int))).to_state()
    with pytest.raises(InputError, match="saved field"):
        kind.from_state({**state, field: np.array(value)})
