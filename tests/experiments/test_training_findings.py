"""The experiments on Path-SGD and BoostResNet at a tiny size."""

import pytest

from genbound.experiments.catalog import EXPERIMENTS
from genbound.experiments.networks.data import digits
from genbound.experiments.report import Report

torch = pytest.importorskip("torch")

DIGITS = digits()


def report(name, **size):
    return Report(EXPERIMENTS[name], [DIGITS], [], EXPERIMENTS[name].run(DIGITS, **size))


def test_sgd_stalls_when_unbalanced_and_each_rate_is_the_best_of_those_around_it(tmp_path):
    found = report("path-sgd", rows=200, width=32, epochs=10)
    assert found.appeared
    assert (found.save(tmp_path / "out") / "figure.png").exists()
    for _, runs in found.outcome.numbers.groupby(["optimiser", "imbalance"]):
        ends = runs.groupby("log10_rate").last()
        assert ends.best.idxmax() == ends.training_loss.idxmin() > ends.index.min()


def test_without_an_imbalance_sgd_does_not_stall():
    assert not report("path-sgd", rows=100, width=8, epochs=2, octaves=0).criteria[0]["met"]


def test_boosting_lowers_the_error_and_its_rival_gets_at_least_its_compute(tmp_path):
    state = torch.get_rng_state()
    found = report("boostresnet", rows=500, width=32, blocks=4, epochs=6)
    assert [criterion["met"] for criterion in found.criteria[:2]] == [True, True]
    assert (found.save(tmp_path / "out") / "figure.png").exists()
    spent = found.outcome.summary.pivot(columns="method", index="depth").billion_operations
    assert (spent["end to end"] / spent["BoostResNet"]).between(1, 1.1).all()
    assert torch.equal(state, torch.get_rng_state())


def test_with_one_block_nothing_falls():
    assert not report("boostresnet", rows=100, width=8, blocks=1, epochs=1).appeared


def test_the_count_of_multiply_adds_agrees_with_pytorchs():
    from torch.utils.flop_counter import FlopCounterMode

    from genbound.experiments.networks.training import Contest

    contest = Contest(*DIGITS.sample(200, 50), classes=10, width=8)
    with FlopCounterMode(display=False) as counter:
        found = contest.end_to_end(blocks=2, budget=1e-3, rate=0.01)
    measuring = 250 * (64 * 8 + 4 * 8 * 8 + 8 * 10)
    counted = counter.get_total_flops() / 2 - measuring
    assert 1e9 * found["billion_operations"] == pytest.approx(counted)
