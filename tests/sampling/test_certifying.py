import numpy as np
import pandas as pd
import pytest

import genbound
from genbound import InputError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def certify(wrong, X, **options):
    truth = np.arange(len(wrong)) % 2
    return genbound.certify(truth ^ wrong, X, truth, **options)


@pytest.mark.parametrize("as_index", [False, True])
def test_groups_that_were_found_are_sought_among_the_training_rows(rng, as_index):
    X = pd.DataFrame({"patient": np.arange(600) // 6, "x": rng.normal(size=600)})
    seen, unseen = (X.assign(patient=X.patient + k, x=X.x + 1) for k in (50, 500))
    if as_index:
        X, seen, unseen = (frame.set_index("patient") for frame in (X, seen, unseen))
    wrong = rng.random(600) < 0.1
    with pytest.raises(InputError, match="share 50 groups"):
        certify(wrong, X, train=seen)
    assert certify(wrong, X, train=unseen).n_rows == 100


def test_an_index_of_times_is_searched_and_replayed(rng, tmp_path):
    days = rng.integers(0, 700, 2000)
    X = pd.DataFrame({"x": rng.normal(size=2000)}, pd.to_datetime(days, unit="D"))
    truth = np.arange(2000) % 2
    said = truth ^ (rng.random(2000) < 0.4 - days / 2000)
    assert "later period" in genbound.certify(said, X, truth, out=tmp_path / "r").statement
    assert genbound.verify(tmp_path / "r", (X, truth), model=said).level == "replay"


def test_plain_predictions_take_no_column_for_a_feature(rng):
    who = rng.integers(100, size=3000)
    wrong = rng.random(3000) < rng.beta(0.8, 3.2, 100)[who]
    assert certify(wrong, pd.DataFrame({"caller": [f"n{i}" for i in who]})).n_rows == 100


def test_a_loss_that_rises_is_bounded_from_the_latest_periods(rng):
    days = np.sort(rng.integers(1000, size=20_000))
    rising = certify(rng.random(20_000) < 0.02 + 0.3 * days / 1000, None, time=days)
    assert rising.risk_bound > 0.32 > rising.trend[-1] == pytest.approx(rising.empirical_risk, 0.01)
    assert any("latest quarter" in text for text in rising.assumptions)
    steady = certify(rng.random(20_000) < 0.17, None, time=days)
    assert (steady.n_rows, steady.risk_bound < 0.21) == (141, True)


def test_large_groups_that_do_badly_pass_no_gate_unasked(rng):
    is_guest = rng.random(10_000) < 0.6
    X = pd.DataFrame({"customer": np.where(is_guest, 0, rng.integers(1, 2000, 10_000))})
    wrong = rng.random(10_000) < np.where(is_guest, 0.4, 0.03)
    with pytest.raises(InputError, match="large groups do worse"):
        certify(wrong, X, max_error=0.1)
    [warning] = certify(wrong, X, groups="customer", max_error=0.1).warnings
    assert f"over all rows the loss is {wrong.mean():.1%}" in warning


def test_further_claims_say_that_they_are_for_a_new_group(rng):
    who, sure = np.arange(1000) // 5, rng.choice([0.5, 0.95], 1000)
    options = {"groups": who, "confidence": sure, "threshold": 0.9, "per_class": True}
    lines = dict(certify(rng.random(1000) < 0.1, None, **options).details())
    assert lines["Abstains"].startswith("on a random row for a new `group` with a chance of")
    assert lines["Each holds"].startswith("on a random row for a new `group`, given that")


def test_a_check_of_the_first_rows_says_so(rng):
    certificate = certify(rng.random(250_000) < 0.1, None)
    assert "a check of the first 200,000 rows found no" in str(certificate)


@pytest.mark.parametrize(
    "spelling", ["%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%b %Y", "%b-%y", "%Y-%m", "%m/%Y"]
)
def test_times_in_any_spelling_keep_their_order(rng, spelling):
    months = pd.Series(pd.date_range("2015-01-15", periods=60, freq="30D").repeat(10))
    months = months.dt.to_period("M").dt.to_timestamp() + pd.Timedelta(days=14)
    wrong = rng.random(600) < np.linspace(0.4, 0, 600)
    written, plain = (certify(wrong, None, time=t) for t in (months.dt.strftime(spelling), months))
    assert (written.trend, written.risk_bound) == (plain.trend, plain.risk_bound)


def test_a_month_and_a_day_are_not_taken_for_a_month_and_a_year():
    days = pd.date_range("2020-01-01", periods=300).strftime("%b %d")
    with pytest.raises(InputError, match="no time"):
        certify(np.zeros(300, bool), None, time=days)


def test_a_rare_class_that_fails_lately_raises_the_balanced_error(rng):
    days, truth = np.arange(20_000) // 20, (rng.random(20_000) < 0.1).astype(int)
    said = truth ^ (rng.random(20_000) < np.where(truth & (days > 750), 0.9, 0.03))
    found = genbound.certify(said, y=truth, time=days, metric="balanced-error", per_class=True)
    assert found.risk_bound > 0.465
    assert not found.claims


def test_the_forecast_for_periods_allows_for_how_few_they_are(rng):
    def attempt(n_rows):
        return certify(rng.random(n_rows) < 0.1, None, time=np.arange(n_rows), max_error=0.16)

    with pytest.raises(genbound.CheckFailed) as failure:
        attempt(400)
    assert attempt(400 + failure.value.gate.more_rows).risk_bound <= 0.16


def test_slices_do_not_hide_that_only_the_first_rows_were_checked(rng):
    X = pd.DataFrame(rng.random((250_000, 20))).assign(site=rng.choice(["a", "b"], 250_000))
    certificate = certify(rng.random(250_000) < 0.1, X, by="site")
    assert "a check of the first 200,000 rows found no" in str(certificate)
