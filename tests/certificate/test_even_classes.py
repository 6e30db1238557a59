import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import genbound
from genbound import CertifiedClassifier, certify, report
from genbound.certificate.reading import read_certificate

NAMED = "%, if new rows are balanced by class as these were."


def certified(sizes, **choices):
    random = np.random.RandomState(0)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    said = np.where(random.rand(len(y)) < 0.1, 0, y)
    return certify(said, y=y, independent=True, **choices)


@pytest.mark.parametrize("sizes", [[50] * 3, [334, 333, 333], [5] * 100, [400, 400]])
def test_a_balanced_sample_names_the_population_that_it_covers(sizes):
    found = certified(sizes)
    assert NAMED in read_certificate(found.to_json().encode()).statement
    assert "--declare unweighted" in str(found)
    assert "were not balanced" not in str(found)


@pytest.mark.parametrize("sizes", [[45, 50, 55], [900, 50, 50], [399, 401], [300]])
def test_counts_that_chance_can_give_are_read_as_a_random_sample(sizes):
    assert NAMED not in certified(sizes).statement


def test_only_a_measure_that_depends_on_the_shares_is_narrowed():
    assert NAMED in certified([100] * 3, metric="fpr", positive=0).statement
    assert NAMED not in certified([100] * 2, metric="fpr", positive=0).statement
    assert NAMED not in certified([100] * 3, metric="recall", positive=1).statement


def test_a_declaration_restores_the_plain_claim_with_the_same_bound():
    declared = certified([100] * 3, declare="unweighted")
    assert NAMED not in declared.statement
    assert declared.risk_bound == certified([100] * 3).risk_bound


@pytest.mark.parametrize("holdout", [True, False])
def test_fit_reads_the_counts_of_the_whole_table(tmp_path, holdout):
    X, y = load_iris(return_X_y=True)
    model = CertifiedClassifier("tree" if not holdout else "adaboost", holdout=holdout)
    model.set_params(random_state=0, independent=True).fit(X, y).save(tmp_path / "result")
    assert NAMED in genbound.verify(tmp_path / "result", (X, y)).certificate.statement
    page = report.to_html(model)
    assert "had been balanced" not in page
    assert "classes are not equally common" in page
    assert "had been balanced" in report.to_html(model.fit(X[20:], y[20:]))
    assert NAMED not in model.set_params(declare="unweighted").fit(X, y).certificate_.statement


def test_the_other_ways_to_a_bound_name_that_population_too():
    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    for certificate in (
        genbound.cross_certify(GaussianNB(), X, y, independent=True).certificate_,
        genbound.certify_out_of_bag(forest, X, y, independent=True).certificate_,
        genbound.explain(X, y, independent=True).certificate,
    ):
        assert NAMED in certificate.statement


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_a_transfer_from_a_balanced_sample_stops_whatever_the_answers(share):
    """A model that errs more on one class gives even answers for uneven rows."""
    said = (np.random.RandomState(0).rand(4000) < share).astype(int)
    given = certified([1000, 1000]), said
    with pytest.raises(genbound.InputError, match=r"balanced by class.*--declare balanced"):
        genbound.transfer(*given, original=said)
    carried = genbound.transfer(*given, original=said, declare="balanced")
    assert NAMED in carried.statement
    assert "were not balanced" not in str(carried)
