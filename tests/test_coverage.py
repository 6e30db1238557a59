"""Each case must keep its promise, and must be able to notice if it did not."""

from dataclasses import replace

import pytest

from benchmarks.coverage.cases import CASES
from benchmarks.coverage.mutations import mutated
from benchmarks.coverage.simulation import Checked, Outcome, simulate
from genbound.certificate.claim import Claim

IN_SUITE = {f"{case.procedure}: {case.situation}": case for case in CASES if case.in_suite}
TWINS = {
    f"{name}: {twin.name}": (case, twin)
    for name, case in IN_SUITE.items()
    for twin in case.twins
    if twin.caught
}


@pytest.mark.parametrize("case", IN_SUITE.values(), ids=IN_SUITE)
def test_the_bound_holds_and_a_smaller_one_would_not(case):
    outcome = simulate(case.trial, case.trials)
    assert not outcome.fails, outcome
    assert outcome.cut > case.cut
    assert case.slack is None or outcome.slack > case.slack
    assert [name for name in case.catches if not mutated(outcome, name).fails] == []


@pytest.mark.parametrize(("case", "twin"), TWINS.values(), ids=TWINS)
def test_removing_a_safeguard_breaks_the_bound(case, twin):
    broken = simulate(twin.trial or case.trial, twin.trials, fault=twin.fault)
    assert broken.fails, broken
    if twin.trial:  # the fault must be to blame, and not the twin's population
        assert not simulate(twin.trial, twin.trials).fails


def test_every_procedure_has_a_twin_that_is_caught():
    assert {case.procedure for case in CASES} == {case.procedure for case, _ in TWINS.values()}


def test_a_case_starts_to_fail_at_the_cut_and_the_slack_that_it_reports():
    claims = (Claim("holdout", {"errors": k, "n": 1000}, 0.05) for k in range(280, 320))
    outcome = Outcome([[Checked(claim, 0.3)] for claim in claims], 0.05)

    def fails(bound):
        # Raising the truth by what the bound loses comes to the same.
        return outcome.changed(
            lambda one: replace(one, truth=one.truth + one.claim.bound - bound(one.claim))
        ).fails

    for step in (-1e-6, 1e-6):
        cut, slack = outcome.cut + step, outcome.slack + step
        assert fails(lambda c, f=cut: f * c.bound) == (step < 0)
        assert fails(lambda c, f=slack: c.observed + f * (c.bound - c.observed)) == (step < 0)
