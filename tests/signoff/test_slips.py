"""Slips of the user's that would make a figure false without a word."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import genbound
from genbound import InputError, certify
from genbound.online import WeightedMajority
from genbound.tables.batch import Batch, Coded
from genbound.tables.joining import ID, join
from tests.saved.kinds import RESULTS

TRUTH = np.array(["yes", "no"] * 100)
SAID = np.concatenate([["no", "yes"] * 20, TRUTH[40:]])
CASED = np.array(["a", "A", "b"] * 100)
LOWERED = np.char.lower(CASED)


def respelt(labels, rows=slice(None)):
    labels = labels.copy()
    labels[rows] = np.where(labels[rows] == "yes", "Y", labels[rows])
    return labels


def test_a_baseline_that_spells_a_class_its_own_way_is_refused():
    with pytest.raises(InputError, match=r"baseline gives 'Y'.* never 'yes'"):
        certify(SAID, y=TRUTH, baseline=respelt(TRUTH))


@pytest.mark.parametrize("options", [{}, {"metric": "recall"}, {"costs": [[0, 1], [5, 0]]}])
def test_a_baselines_unknown_label_counts_as_right(options):
    found = certify(SAID, y=TRUTH, baseline=respelt(TRUTH, slice(100)), **options)
    assert found.risk_bound == certify(SAID, y=TRUTH, baseline=TRUTH, **options).risk_bound
    assert "baseline says 'Y' on 50 rows" in found.warnings[0]


def test_a_baselines_priced_answer_keeps_its_cost():
    costs = {"yes": {"no": 4, "ask": 1}, "no": {"yes": 4, "ask": 1}}
    baseline = np.where(TRUTH == "yes", "ask", TRUTH)
    assert certify(TRUTH, y=TRUTH, baseline=baseline, costs=costs).empirical_risk == -0.5


def test_an_unknown_label_is_a_false_positive():
    assert certify(respelt(SAID), y=TRUTH, metric="fpr").evidence == {"errors": 20, "n": 100}
    precision = certify(respelt(SAID, slice(40)), y=TRUTH, metric="precision")
    assert precision.evidence == {"errors": 20, "n": 100}
    with pytest.raises(InputError, match="no row has the class 'Y'"):
        certify(respelt(SAID), y=TRUTH, metric="fpr", positive="Y")
    negatives = certify(SAID[1::2], y=TRUTH[1::2], metric="fpr", positive="yes")
    assert negatives.evidence == {"errors": 20, "n": 100}


def test_slices_stay_apart_and_merged_groups_and_ids_are_reported():
    versions = np.repeat(["1.1", "1.10"], 100)
    with pytest.raises(InputError, match=r"column 'v' uses '1.1', '1.10' side by side"):
        certify(SAID, y=TRUTH, by={"v": versions})
    first, second, _ = certify(SAID, y=TRUTH, by={"v": versions}, exact_labels=True).claims
    assert (first.about, first.evidence["errors"]) == ("v = '1.1'", 40)
    assert (second.about, second.evidence["errors"]) == ("v = '1.10'", 0)
    assert "1 group had several" in certify(SAID, y=TRUTH, groups=versions).warnings[0]
    assert certify(SAID, y=TRUTH, groups=versions, exact_labels=True).n_rows == 2
    files = [Batch({ID: Coded(np.arange(2), ["0", last])}, range(2)) for last in ("1.1", "1.10")]
    assert "matched 1 id" in join(*files, ("a", "b"))[2][0]
    assert "b lacks 1 row" in join(*files, ("a", "b"), exact=True)[2][0]


def test_a_models_own_classes_stay_apart_also_in_a_transfer(tmp_path):
    X = (CASED == "b")[:, None] * 1.0
    model = LogisticRegression().fit(X, CASED)
    certificate = certify(model, X, np.where(CASED == "b", "B", CASED))
    assert certificate.evidence["errors"] == 100
    options = {"declare": "balanced", "out": tmp_path / "r"}
    carried = genbound.transfer(certificate, LOWERED, original=CASED, **options)
    assert carried.evidence["disagreements"] == 100
    assert genbound.verify(tmp_path / "r", X, model=LOWERED, baseline=CASED).level == "replay"


@pytest.mark.parametrize("is_inherited", [True, False])
def test_a_transfer_keeps_exact_labels(tmp_path, is_inherited):
    certificate = certify(LOWERED, y=LOWERED, exact_labels=is_inherited)
    options = {"exact_labels": not is_inherited, "out": tmp_path / "r"}
    carried = genbound.transfer(certificate, LOWERED, original=CASED, **options)
    assert carried.evidence["disagreements"] == 100
    assert genbound.verify(tmp_path / "r", CASED, model=LOWERED, baseline=CASED).level == "replay"
    merged = certify(LOWERED, y=CASED, declare="same-labels")
    with pytest.raises(InputError, match="certify the original with it too"):
        genbound.transfer(merged, CASED, original=CASED, exact_labels=True)


def test_a_bare_verdict_shows_its_warnings():
    with pytest.warns(UserWarning, match="read as one label|right on all"):
        genbound.assert_certified(LOWERED, y=CASED, max_error=0.05, declare="same-labels")
    with pytest.warns(UserWarning, match="read as one label|right on all"):
        assert genbound.AnytimeBound(0.05).update(CASED, LOWERED).verdict == "proved"
    watch = genbound.AnytimeBound(exact_labels=True).update(LOWERED, CASED)
    assert watch.certificate.evidence["errors"] == 100


def test_watching_refuses_a_row_without_a_truth():
    watch = genbound.AnytimeBound().update(SAID, TRUTH)
    with pytest.raises(InputError, match="first at position 1"):
        watch.update(["yes", "no"], ["yes", None])
    assert watch.certificate.n_rows == 200


def test_groups_are_compared_with_a_training_pair():
    X = pd.DataFrame({"x": np.arange(200) / 7, "patient": np.arange(200) % 50})
    train = X.assign(x=X.x + 99.5)
    with pytest.raises(InputError, match="share 50 groups"):
        certify(SAID, X, TRUTH, groups="patient", train=(train, TRUTH))
    with pytest.raises(InputError, match=r"no group was compared.*--declare unseen"):
        certify(SAID, X, TRUTH, groups="patient", train=train.to_numpy())
    unnamed = certify(SAID, X, TRUTH, groups="patient", train=train.to_numpy(), declare="unseen")
    assert "no group was compared" in unnamed.warnings[0]


@pytest.mark.parametrize("name", ["by", "groups", "confidence", "baseline"])
def test_every_series_must_be_in_the_order_of_y(name):
    y = pd.Series(TRUTH)[::-1]
    values = pd.Series(TRUTH if name == "baseline" else np.arange(200) % 4 / 4)
    options = {"threshold": 0.1} if name == "confidence" else {}
    with pytest.raises(InputError, match=f"{name}.* and y have one index in two orders"):
        certify(SAID, y=y, **{name: values}, **options)
    assert certify(SAID, y=y, **{name: values[::-1]}, **options).rows.total == 200


def test_a_mixture_is_randomized_even_where_its_members_agree():
    X = (TRUTH == "yes")[:, None] * 1.0
    mixture = genbound.cross_certify(DecisionTreeClassifier(), X, TRUTH, random_state=0)
    for model in (mixture, mixture.predict):
        assert certify(model, X[1:], TRUTH[1:]).predictor == "randomized"


def test_an_out_of_bag_vote_refuses_its_own_rows():
    X = np.random.default_rng(0).normal(size=(len(TRUTH), 2))
    forest = RandomForestClassifier(5, random_state=0).fit(X, TRUTH)
    with pytest.raises(InputError, match="these very rows"):
        certify(genbound.certify_out_of_bag(forest, X, TRUTH), X, TRUTH)


def test_margins_match_spellings_and_name_unknown_labels():
    X = (TRUTH == "yes")[:, None] * 1.0
    model = AdaBoostClassifier(n_estimators=1).fit(X, TRUTH)
    with pytest.warns(UserWarning, match="read 'Yes' as the model spells it"):
        assert genbound.margins(model, X, np.where(TRUTH == "yes", "Yes", TRUTH)).error() == 0
    with pytest.warns(UserWarning, match="no class 'Y', so it is wrong on 100 rows"):
        assert genbound.margins(model, X, respelt(TRUTH)).error() == 0.5


def test_advice_that_is_spelt_unlike_the_outcomes_is_named():
    with pytest.raises(InputError, match="advice 1 differs from the outcome '1'"):
        WeightedMajority(2).update([1, 0], "1")
    with pytest.warns(UserWarning, match="advice 'Yes' differs"):
        WeightedMajority(2).run([["Yes", "no"]], ["yes"])


def test_a_slice_is_one_however_its_accents_are_stored():
    by = ["Z\u00fcrich", "Zu\u0308rich", "Bern", "Bern"] * 10
    claims = certify([0, 1] * 20, y=[0, 1] * 20, by=by).claims
    assert [claim.n_rows for claim in claims if claim.kind == "slice"] == [20, 20]


def test_signs_that_hold_at_one_delta_are_not_carried_over_to_another():
    with pytest.raises(InputError, match="issue it again"):
        genbound.transfer(RESULTS / "class-margin", SAID, original=SAID, delta=0.001)
    carried = genbound.transfer(RESULTS / "class-margin-sampled", SAID, original=SAID, delta=0.001)
    assert carried.carried_from.evidence["sampling_delta"] < 0.0005
