"""Every theorem has a bound that an earlier version saved, and still gives that bound."""

import json

import pytest

import genbound
from genbound.certificate.claim import Claim
from genbound.certificate.theorems import THEOREMS
from tests.saved.kinds import RESULTS
from tests.saved.more_kinds import CLAIMS, LADDERS


def read(pattern, folder=RESULTS):
    return {
        path.relative_to(folder).as_posix(): json.loads(path.read_text())
        for path in sorted(folder.glob(pattern))
    }


CERTIFICATES = read("*/certificate.json")
LOOSE = {
    f"{file}: {claim['theorem']}": claim
    for file, claims in (
        *((file, report["ladder"]) for file, report in read("*/report.json").items()),
        *read("*.json", CLAIMS).items(),
    )
    for claim in claims
}
"""The rungs, and the bounds that are never a certificate's."""


def saved_bounds():
    """Each theorem's id with a bound, as a share of the largest loss."""
    for saved in CERTIFICATES.values():
        cap = saved["measure"]["cap"]
        yield saved["theorem"], saved["risk_bound"] / cap
        yield from ((claim["theorem"], claim["bound"] / cap) for claim in saved["claims"])
    yield from ((claim["theorem"], claim["risk_bound"]) for claim in LOOSE.values())


def unsaved(theorems):
    """A bound that was cut at 0 or 1 does not count, since many a changed formula gives it too."""
    return set(theorems) - {theorem for theorem, bound in saved_bounds() if 0 < abs(bound) < 0.999}


def test_every_theorem_has_a_saved_result():
    advice = "add one to tests/saved/more_kinds.py, and run python -m tests.saved.write"
    assert unsaved(THEOREMS) == set(), advice


def test_a_new_theorem_without_a_result_is_noticed():
    assert unsaved(["holdout", "a-new-theorem"]) == {"a-new-theorem"}


@pytest.mark.parametrize("name", LOOSE)
def test_a_bound_outside_a_certificate_follows_from_its_evidence(name):
    saved = LOOSE[name]
    found = Claim(saved["theorem"], saved["evidence"], saved["delta"])
    assert found.bound == pytest.approx(saved["risk_bound"], rel=1e-9)


@pytest.mark.parametrize("file", [file for file, saved in CERTIFICATES.items() if saved["claims"]])
def test_the_further_claims_keep_their_bounds(file):
    claims, saved = genbound.verify((RESULTS / file).parent).certificate.claims, CERTIFICATES[file]
    assert [claim.theorem for claim in claims] == [claim["theorem"] for claim in saved["claims"]]
    bounds = [claim["bound"] for claim in saved["claims"]]
    assert [claim.bound for claim in claims] == pytest.approx(bounds, rel=1e-9)


@pytest.mark.parametrize("name", LADDERS)
def test_a_saved_ladder_is_still_reported(name):
    """`verify` passes over a `report.json` that it cannot read, but a report does not."""
    assert genbound.report.to_markdown(genbound.verify(RESULTS / name))
