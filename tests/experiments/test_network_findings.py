"""Each experiment on images at a tiny size, where its finding holds and where it cannot."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genbound.experiments.catalog import EXPERIMENTS
from genbound.experiments.networks.data import digits
from genbound.experiments.report import Report

torch = pytest.importorskip("torch")

DIGITS = digits()


def report(name, images=DIGITS, **size):
    return Report(EXPERIMENTS[name], [images], [], EXPERIMENTS[name].run(images, **size))


def met(found):
    return [criterion["met"] for criterion in found.criteria]


def check_files(found, folder):
    found.save(folder / "out")
    assert (folder / "out/figure.png").read_bytes().startswith(b"\x89PNG")
    numbers = pd.read_csv(folder / "out/numbers.csv")
    assert len(numbers) == len(found.to_dict()["numbers"]) > 0
    assert np.isfinite(numbers.select_dtypes("number")).all(axis=None)
    assert ("The finding appeared." in str(found)) == found.appeared


def test_zhangs_network_fits_everything_and_leaves_the_random_state_alone(tmp_path):
    state = torch.random.get_rng_state()
    found = report("zhang-2017", rows=100, width=64)
    assert found.appeared
    assert torch.equal(state, torch.random.get_rng_state())
    check_files(found, tmp_path)


def test_zhangs_finding_does_not_appear_in_a_network_too_small_to_memorise():
    assert not met(report("zhang-2017", rows=100, width=2, epochs=3))[0]


def test_normalised_margins_tell_the_tasks_apart_and_raw_ones_do_not(tmp_path):
    found = report("bartlett-2017", rows=300, width=64)
    assert found.appeared
    check_files(found, tmp_path)


def test_margins_tell_nothing_apart_where_the_true_labels_are_random_too():
    y = np.random.default_rng(5).integers(10, size=len(DIGITS.train.y))
    images = replace(DIGITS, train=DIGITS.train._replace(y=y))
    assert met(report("bartlett-2017", images, rows=100, width=64))[2:] == [False, False]


def test_the_stochastic_bound_is_far_below_the_deterministic_ones(tmp_path):
    found = report("langford-caruana-2001", width=8, epochs=(5, 10), steps=60)
    numbers = found.outcome.numbers
    assert found.appeared
    assert numbers.epoch.tolist() == [5, 10]
    assert (numbers.stochastic_training_error < numbers.stochastic_bound).all()
    check_files(found, tmp_path)


def test_a_stochastic_bound_that_says_nothing_is_no_finding():
    assert not met(report("langford-caruana-2001", rows=30, width=8, epochs=(1,), steps=5))[1]


def test_norms_follow_the_gap_along_label_noise(tmp_path):
    grid = {"widths": (32, 64), "depths": (1, 2), "label_noise": (0, 0.5)}
    found = report("neyshabur-2017", rows=60, **grid)
    numbers = found.outcome.numbers
    assert met(found)[:2] == [True, True]
    assert numbers.gap.tolist() == (numbers.test_error - numbers.training_error).tolist()
    assert numbers.parameters[0] == (64 + 10) * 32
    check_files(found, tmp_path)


def test_networks_that_fit_nothing_have_infinite_measures_and_no_finding(tmp_path):
    found = report("neyshabur-2017", rows=60, widths=(2, 3), depths=(1,), epochs=1)
    assert met(found)[:2] == [False, False]
    assert np.isinf(found.outcome.numbers.log10_path_norm_2_over_margin).all()
    assert found.save(tmp_path / "out").is_dir()
