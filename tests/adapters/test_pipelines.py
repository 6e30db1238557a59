"""Pipelines whose steps change what a gap, a type or an unread column means."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import genbound
from genbound import InputError
from genbound.certificate.plan import Plan
from genbound.certificate.records import Roles
from genbound.procedures.outside.files import FileJob
from genbound.sampling.choosing import named
from tests.adapters import libraries
from tests.adapters.libraries import encoded, with_pickle, with_product, with_skops
from tests.adapters.test_differential import N_TRAIN, table

pytestmark = pytest.mark.filterwarnings("ignore")


def counted(model, rows, y, folder, save=with_pickle, declared=(), **writing):
    rows.assign(y=y).to_csv(path := folder / "rows.csv", index=False, **writing)
    plan = Plan(sampling=named(independent=True), declared=declared)
    files = {"table": path, "models": [save(model, folder)], "allow_pickle": True}
    return FileJob(plan=plan, columns=Roles(target="y"), **files).run().evidence["errors"]


def imputed(last):
    filler = SimpleImputer(strategy="most_frequent"), libraries.CATEGORIES
    step = make_column_transformer(filler, verbose_feature_names_out=False)
    return make_pipeline(step.set_output(transform="pandas"), last)


def indicated():
    steps = make_column_transformer((MissingIndicator(), ["kind"]), ("passthrough", ["a b"]))
    return make_pipeline(steps, LogisticRegression())


@pytest.mark.parametrize(
    ("make", "kinds", "typed"),
    [
        (lambda: imputed(libraries.catboost()), ["gaps", "plain"], libraries.as_objects),
        (libraries.catboost, ["booleans", "plain"], libraries.as_they_are),
        (indicated, ["gaps", "percentages"], libraries.as_they_are),
        (
            lambda: make_pipeline(FunctionTransformer(with_product), encoded()),
            ["gaps", "plain"],
            libraries.as_they_are,
        ),
        (
            lambda: make_pipeline(FunctionTransformer(with_product), libraries.lightgbm()),
            ["accents", "plain"],
            libraries.as_categories,
        ),
    ],
    ids=["imputer", "truth values", "indicator", "own code", "own code and a booster"],
)
def test_gaps_written_as_r_does_reach_each_step_as_in_training(make, kinds, typed, tmp_path):
    X, y = table(kinds, seed=1)
    X, y_new = typed(X), y[N_TRAIN:]
    model, rows = make().fit(X[:N_TRAIN], y[:N_TRAIN]), X[N_TRAIN:]
    expected = np.sum(model.predict(rows).ravel() != y_new)
    assert counted(model, rows, y_new, tmp_path, na_rep="NA") == expected
    frames = rows, pytest.importorskip("polars").from_pandas(rows)
    for frame in frames[: 1 if make is indicated else 2]:  # which misses the gaps of polars
        assert (
            genbound.certify(model, frame, y_new, independent=True).evidence["errors"] == expected
        )


def test_a_doubt_about_values_can_be_declared_away(tmp_path):
    X, y = table(["gaps", "plain"], seed=1)
    model = encoded().fit(X[:N_TRAIN], y[:N_TRAIN])
    for change, cause in (
        ({"kind": X.kind.fillna("?")}, "stands for a gap"),
        ({"kind": "new"}, "no value"),
    ):
        rows = X.assign(**change)[N_TRAIN:]
        with pytest.raises(InputError, match=f"{cause}.*--declare as-written"):
            counted(model, rows, y[N_TRAIN:], tmp_path)
        found = counted(model, rows, y[N_TRAIN:], tmp_path, declared="as-written")
        assert found == np.sum(model.predict(rows) != y[N_TRAIN:])


def hour(X):
    return pd.to_datetime(X["when"]).dt.hour.to_frame()


def prefix(X):
    return X["zip"].astype(str).str[:2].to_frame()


def lowered(texts):
    return [text.lower() for text in texts]


def test_own_code_gets_local_hours_and_leading_zeros(tmp_path):
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2024-01-01 00:00-05:00") + pd.to_timedelta(
        rng.integers(999, size=600), "h"
    )
    zips = pd.Series(rng.integers(3000, size=600)).map("{:05}".format).mask(rng.random(600) < 0.1)
    X = pd.DataFrame({"when": when, "zip": zips})

    def fitted(step, y):
        one_hot = OneHotEncoder(handle_unknown="ignore")
        return make_pipeline(FunctionTransformer(step), one_hot, LogisticRegression(C=99)).fit(X, y)

    assert counted(fitted(hour, y := when.hour < 12), X, y, tmp_path) == 0
    y = zips.str[:2] == "01"
    try:
        assert counted(fitted(prefix, y), X, y, tmp_path) == 0
    except InputError as refusal:
        assert "column 'zip'" in str(refusal)  # noqa: PT017


def test_a_cleaning_step_before_a_vectorizer_gets_the_texts(tmp_path):
    texts, y = pd.Series(["Good film", "Bad film", "GOOD", "bad"] * 5), [1, 0] * 10
    steps = FunctionTransformer(lowered), TfidfVectorizer(), LogisticRegression()
    model = make_pipeline(*steps).fit(texts, y)
    assert counted(model, texts.to_frame("review"), y, tmp_path) == 0


def test_a_tuned_threshold_opens_from_skops(tmp_path):
    X, y = table(["plain", "plain"], seed=1)
    model = TunedThresholdClassifierCV(encoded(), scoring="f1", cv=2).fit(X, y)
    assert counted(model, X, y, tmp_path, with_skops) == np.sum(model.predict(X) != y)


def codes(X):
    return X.assign(kind=X["kind"].cat.codes)[["kind", "a b"]]


def test_categories_are_not_guessed_for_code_that_reads_their_order(tmp_path):
    X, y = table(["plain", "plain"], seed=1)
    X["kind"] = pd.Categorical(X["kind"], ["red", "green", "blue"])
    model = make_pipeline(FunctionTransformer(codes), LogisticRegression()).fit(X, y)
    with pytest.raises(InputError, match="failed on these rows"):
        counted(model, X, y, tmp_path)


def test_a_word_that_pandas_takes_for_a_gap_is_not_lost_before_a_booster(tmp_path):
    X, y = table(["markers", "plain"], seed=1)
    X = libraries.as_categories(X)
    model = make_pipeline(FunctionTransformer(with_product), libraries.lightgbm())
    model.fit(X[:N_TRAIN], y[:N_TRAIN])
    with pytest.raises(InputError, match="column 'kind' is read as another type"):
        counted(model, X[N_TRAIN:], y[N_TRAIN:], tmp_path)
