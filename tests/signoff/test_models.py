import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import genbound
from genbound import CheckFailed, InputError, bounds, certify


def draw(seed, n=300):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return X, np.digitize(X.a + rng.normal(size=n), [-0.5, 0.5])


@pytest.fixture(scope="module")
def linear():
    return LogisticRegression().fit(*draw(0))


@pytest.fixture(scope="module")
def own():
    return genbound.CertifiedClassifier(genbound.AdaBoostClassifier(10), random_state=0).fit(
        *draw(0)
    )


def test_a_model_is_certified_like_its_predictions(linear, own):
    X, y = draw(1)
    for model in (linear, own, linear.predict):
        said = getattr(model, "predict", model)(X)
        assert certify(model, X, y).evidence == {"errors": np.sum(said != y), "n": 300}
    assert certify(own, X[["c", "b", "a"]], y).model.sha256 == own.certificate_.model.sha256
    assert certify([linear, own, linear.predict(X)], X, y).tried == 3


def test_top_k_and_abstention_use_the_models_scores(linear):
    X, y = draw(1)
    scores = linear.predict_proba(X)
    assert certify(linear, X, y, metric="top-2").evidence["errors"] == np.sum(scores.argmin(1) == y)
    assert certify(linear, X, y, threshold=0.6).n_rows == np.sum(scores.max(1) >= 0.6)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20, random_state=0),
        DecisionTreeClassifier(random_state=0),
        make_pipeline(StandardScaler(), SVC()),
        KNeighborsClassifier(1),
        genbound.CertifiedClassifier(genbound.AdaBoostClassifier(10), random_state=0),
        genbound.CertifiedClassifier(LogisticRegression(), random_state=0),
    ],
    ids=str,
)
def test_a_model_that_knows_its_training_rows_refuses_them(model):
    X, y = draw(0)
    model.fit(X, y)
    with pytest.raises(InputError, match="never seen"):
        certify(model, X, y)
    assert all(certify(model, *draw(seed)).risk_bound > 0.3 for seed in range(1, 4))


def test_training_rows_stop_the_run_unless_chance_explains_them(linear):
    (train, _), (X, y) = draw(0), draw(1)
    assert certify(linear, X, y, train=train).warnings == ()
    with pytest.raises(InputError, match="20 of the 300 rows are also training rows"):
        certify(linear, X, y, train=pd.concat([train, X[:20].astype("float32")]))
    coarse = certify(linear, X.round(), y, train=train.round().to_numpy())
    assert "chance can explain" in coarse.warnings[0]
    assert coarse.n_rows == 300


def test_repeated_customers_and_copied_rows_count_once(linear):
    X, y = draw(1)
    X = X.assign(customer_id=np.arange(300) // 3)
    assert certify(linear, X, y).n_rows == 100
    assert certify(linear, X, y, groups="customer_id").warnings == ()
    with pytest.raises(InputError, match="share 1 group"):
        certify(linear, X, y, groups="customer_id", train=draw(0)[0].assign(customer_id=99))
    copies = np.r_[:300, :50]
    assert certify(linear, X.iloc[copies, :3], y[copies]).n_rows == 300


def test_a_model_that_draws_at_random_or_reads_its_batch_is_noticed():
    (X, y), rng = draw(1), np.random.default_rng(0)
    assert certify(lambda rows: rng.integers(3, size=len(rows)), X, y).predictor == "randomized"
    with pytest.raises(InputError, match="another batch"):
        certify(lambda rows: (rows.a > rows.a.mean()).astype(int), X, y)


def test_a_saved_certificate_replays_with_its_model(linear, own, tmp_path):
    X, y = draw(1)
    site = np.arange(300) % 3
    certify(linear, X, y, by=site, out=tmp_path / "r")
    assert genbound.verify(tmp_path / "r").level == "arithmetic"
    assert genbound.verify(tmp_path / "r", (X, y), model=linear, by=site).level == "replay"
    with pytest.raises(CheckFailed, match="another model"):
        genbound.verify(tmp_path / "r", (X, y), model=own, by=site)
    with pytest.raises(InputError, match="no model"):
        genbound.load(tmp_path / "r")


def test_a_certificate_carries_over_at_half_delta_each(linear, own, tmp_path):
    unlabelled, _ = draw(2, 1000)
    carried = genbound.transfer(own, linear, unlabelled, out=tmp_path / "r")
    moved = np.sum(own.predict(unlabelled) != linear.predict(unlabelled))
    expected = bounds.holdout(**own.certificate_.evidence, delta=0.025)
    assert carried.risk_bound == pytest.approx(expected + bounds.holdout(moved, 1000, 0.025))
    assert carried.delta == 0.05
    assert genbound.verify(tmp_path / "r", unlabelled, model=linear, baseline=own).level == "replay"

    file = tmp_path / "r" / "certificate.json"
    saved = json.loads(file.read_text())
    saved["evidence"]["surrogate_bound"] -= 0.1
    saved["risk_bound"] -= 0.1
    file.write_text(json.dumps(saved))
    with pytest.raises(CheckFailed, match="not the original's"):
        genbound.verify(tmp_path / "r")


def test_only_a_plain_error_bound_carries_over(linear):
    X, y = draw(1)
    recall = certify(linear, X, y, metric="recall", positive=2)
    with pytest.raises(InputError, match="plain error"):
        genbound.transfer(recall, linear, X, original=linear)
    with pytest.raises(InputError, match="original="):
        genbound.transfer(certify(linear, X, y), linear, X)


def test_every_claim_about_a_randomized_model_says_so_and_none_is_anytime():
    (X, y), rng = draw(1), np.random.default_rng(0)

    def coin(rows):
        return rng.integers(3, size=len(rows))

    claims = certify(coin, X, y, per_class=True).claims
    assert {claim.theorem for claim in claims} == {"holdout-randomized", "holdout-lower-randomized"}
    with pytest.raises(InputError, match=r"randomized.*save its predictions"):
        certify(coin, X, y, anytime=True)
    assert certify(coin(X), y=y, anytime=True).theorem == "anytime"


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: np.random.default_rng(0).integers(3, size=len(rows)),
        lambda rows: (rows.a.diff() > 0).astype(int),
    ],
    ids=["seeded in predict", "reads the row before"],
)
def test_a_model_that_goes_by_a_rows_place_is_refused(model):
    with pytest.raises(InputError, match="another batch"):
        certify(model, *draw(1))


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pa.array])
def test_rows_of_any_container_are_asked_again(container):
    words, rng = container(["no", "yes"] * 50), np.random.default_rng(0)
    found = certify(lambda rows: rng.integers(2, size=len(rows)), words, np.arange(100) % 2)
    assert found.predictor == "randomized"
