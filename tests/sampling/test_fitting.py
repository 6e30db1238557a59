"""How a sampling splits, what the learner then sees, and what the certificate says."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier

import genbound
from genbound import CertifiedClassifier, CertifiedRegressor, InputError
from genbound.learners.table_model import TableModel


def visits(n_people=120, each=5, seed=0):
    """A person's rows are nearly equal and share a label that nothing predicts."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(n_people), each)
    traits = rng.normal(size=(n_people, 3))[person] + rng.normal(0, 0.02, (len(person), 3))
    X = pd.DataFrame(traits, columns=list("abc")).assign(patient=person)
    order = rng.permutation(len(person))
    return X.iloc[order].reset_index(drop=True), rng.integers(2, size=n_people)[person][order]


def days(n_days=200, each=4):
    rng = np.random.default_rng(0)
    day = rng.permutation(np.repeat(np.arange(n_days), each))
    X = pd.DataFrame({"a": rng.normal(size=len(day)), "when": np.datetime64("2020-01-01") + day})
    return X, (X["a"] + rng.normal(size=len(day)) > 0).to_numpy()


@pytest.fixture
def trained_on(monkeypatch):
    samples, fit = [], TableModel.fit

    def recording(learner, train):
        samples.append(train)
        return fit(learner, train)

    monkeypatch.setattr(TableModel, "fit", recording)
    return samples


def fit(X, y, estimator="adaboost", *, groups=None, time=None, **settings):
    model = CertifiedClassifier(estimator, random_state=0, **settings)
    return model.fit(X, y, groups=groups, time=time)


@pytest.mark.parametrize("named", [True, False])
def test_no_person_both_trains_and_certifies(trained_on, named):
    X, y = visits()
    certificate = fit(X, y, groups="patient" if named else None).certificate_
    [train] = trained_on
    people = X["patient"][train.features.index]
    assert set(people.value_counts()) == {5}
    assert certificate.n_rows == 120 - people.nunique() == 48
    assert list(train.features) == list("abc")
    assert pd.Series(train.groups).groupby(people.to_numpy()).nunique().max() == 1
    assert "for a new `patient`" in certificate.statement
    assert certificate.risk_bound > 0.5


def test_finding_the_groups_gives_what_naming_them_gives():
    found, named = (fit(*visits(), groups=name).certificate_ for name in (None, "patient"))
    assert (found.risk_bound, found.rows) == (named.risk_bound, named.rows)
    assert (found.plan.sampling.basis, named.plan.sampling.basis) == ("found", "named")
    assert "120 values in 600 rows" in str(found)


def test_a_second_name_for_the_group_is_no_feature_either(trained_on):
    X, y = visits()
    model = fit(X.assign(tag=[f"p{7 * n}" for n in X["patient"]]), y, groups="patient")
    assert list(trained_on[0].features) == list("abc")
    assert len(model.predict(X[list("abc")])) == len(X)


def test_a_regressor_does_not_learn_from_a_group_that_was_found():
    X, y = visits()
    model = CertifiedRegressor(tolerance=0.3, random_state=0).fit(X, y.astype(float))
    assert model.certificate_.origin.unused == ("patient",)
    assert np.array_equal(model.predict(X), model.predict(X.assign(patient=-1)))


def test_the_declaration_of_independence_is_recorded():
    certificate = fit(*visits(), RandomForestClassifier(20), independent=True).certificate_
    assert certificate.risk_bound < 0.2
    assert certificate.plan.sampling.basis == "declared"
    assert any("As you declared, new rows" in text for text in certificate.assumptions)


def test_too_few_groups_stop_the_fit():
    with pytest.raises(InputError, match=r"only 3 groups .* too few to prove anything"):
        fit(*visits(n_people=7, each=40))


def test_earlier_rows_train_and_the_clock_is_no_feature(trained_on):
    X, y = days()
    X["years"] = X["when"].dt.year + X["when"].dt.day_of_year / 366
    certificate = fit(X, y, time="when").certificate_
    [train] = trained_on
    is_training = X.index.isin(train.features.index)
    assert X["when"][is_training].max() < X["when"][~is_training].min()
    assert list(train.features) == ["a"]
    spans = X["when"][train.features.index].groupby(train.groups).agg(["min", "max"])
    assert (spans["max"].to_numpy()[:-1] < spans["min"].to_numpy()[1:]).all()
    assert certificate.n_rows == 30
    assert "later period of `when`" in certificate.statement


def test_the_trend_shows_a_model_that_goes_stale():
    X, _ = days()
    is_late = X["when"] > X["when"].quantile(0.9)
    certificate = fit(X, (X["a"] > 0) ^ is_late, time="when").certificate_
    assert certificate.trend[0] < 0.1 < 0.8 < certificate.trend[-1]
    assert "Trend" in str(certificate)


def test_a_group_that_began_early_never_certifies_a_later_period(trained_on):
    X, y = visits(200)
    X["day"] = X["patient"] + np.random.default_rng(0).integers(40, size=len(X))
    rows = fit(X, y, groups="patient", time="day").certificate_.rows
    seen = X["patient"].isin(X["patient"][trained_on[0].features.index])
    assert rows.unused > 0
    assert (rows.fixing + rows.unused, rows.certifying) == (seen.sum(), (~seen).sum())


def test_copies_stay_on_one_side(trained_on):
    X, y = visits(150, each=1)
    twice = pd.concat([X.drop(columns="patient")] * 2, ignore_index=True)
    certificate = fit(twice, np.tile(y, 2)).certificate_
    assert set(trained_on[0].features["a"].value_counts()) == {2}
    assert (certificate.n_rows, certificate.rows.certifying) == (60, 120)


def test_without_a_holdout_each_group_gives_one_row():
    certificate = fit(*visits(), "tree", holdout=False).certificate_
    assert (certificate.rows.total, certificate.rows.unused) == (120, 480)
    assert "for a new `patient`" in certificate.statement


def test_without_a_holdout_rows_in_time_are_refused():
    X, y = days()
    with pytest.raises(InputError, match="needs independent rows; use a hold-out"):
        fit(X, y, "tree", holdout=False, time="when")


def test_a_forest_is_not_certified_out_of_bag_on_groups():
    X, y = visits()
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    with pytest.raises(InputError, match="groups by `patient`"):
        genbound.certify_out_of_bag(forest, X, y)


@pytest.mark.parametrize("how", [{}, {"groups": "patient"}, {"time": "c"}])
def test_a_saved_result_is_split_again_as_it_was(tmp_path, how):
    X, y = visits()
    fit(X, y, **how).save(tmp_path / "result")
    genbound.verify(tmp_path / "result", (X, y))
    with pytest.raises(genbound.CheckFailed):
        genbound.verify(tmp_path / "result", (X.assign(patient=X["patient"] // 2), y))


def test_the_split_follows_from_the_cells_and_the_seed():
    X, y = visits(each=1)

    def seed_of(X, y, given=0):
        model = CertifiedClassifier(DummyClassifier(), random_state=given)
        return model.fit(X, y).certificate_.rows.seed

    assert seed_of(X, y) == seed_of(
        X.rename(columns=str.upper).iloc[:, ::-1], np.where(y, "a", "b")
    )
    others = [seed_of(X, y, 1), seed_of(X.assign(a=X["a"] + 1), y), seed_of(X, np.roll(y, 1))]
    assert len({seed_of(X, y), *others}) == 4


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"groups": "patient", "independent": True}, "denies"),
        ({"groups": "nobody"}, "no column 'nobody'"),
        ({"groups": [1, 2]}, "one value for each row"),
        ({"groups": [None] * 600}, "give each row its group"),
        ({"time": ["soon"] * 600}, "no time"),
        ({"time": [1] * 600}, "first time"),
    ],
)
def test_refusals(how, message):
    with pytest.raises(InputError, match=message):
        fit(*visits(), **how)


def test_a_certificate_is_not_carried_over_on_repeated_people():
    X, y = visits()
    original = genbound.certify(y, y=y)
    with pytest.raises(InputError, match="a transfer needs independent rows"):
        genbound.transfer(original, y, X, original=y)
    carried = genbound.transfer(original, y, X, original=y, independent=True)
    assert carried.plan.sampling.basis == "declared"


def test_a_randomized_models_draws_follow_from_the_rows_that_it_is_certified_on(monkeypatch):
    X, y = visits(each=1)
    model, seeds, predict = fit(X, y, "progressive"), [], TableModel.predict

    def recording(self, rows, random_state=None):
        seeds.append(random_state)
        return predict(self, rows, random_state)

    monkeypatch.setattr(TableModel, "predict", recording)
    for table in (1, 1, 2):
        genbound.certify(model, *visits(100, each=1, seed=table))
    assert seeds[0] == seeds[1] != seeds[2]
