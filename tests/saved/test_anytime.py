"""The JSON of an `AnytimeBound`'s certificate, for another measure than the error."""

import json

import pytest

import genbound
from tests.saved.more_kinds import WATCHED, watched_recall

SAVED = json.loads((WATCHED / "certificate.json").read_text())


def test_the_same_batches_give_the_saved_certificate():
    """A watch saves no recipe for `verify`, so the batches are given to a new one."""
    again = json.loads(watched_recall().to_json())
    for name in ("theorem", "evidence"):
        assert again[name] == SAVED[name]
    for name in ("model", "data"):
        assert again[name]["sha256"] == SAVED[name]["sha256"]
    for name in ("risk_bound", "lower_bound", "at_least"):
        assert again[name] == pytest.approx(SAVED[name], rel=1e-9)


@pytest.mark.xfail(
    raises=genbound.CheckFailed,
    strict=True,
    reason="with a data hash and no recipe, it is taken for a fitted classifier's, renamed",
)
def test_the_saved_certificate_opens():
    found = genbound.verify(WATCHED).certificate
    assert found.measure.name == "recall"
    assert found.risk_bound == pytest.approx(SAVED["risk_bound"], rel=1e-9)
