"""What the splits of runs and of images leave to train on."""

from fractions import Fraction

import numpy as np
import pytest

from genbound import InputError
from genbound.images import from_arrays
from genbound.procedures.images.fitting import with_holdout, without_holdout
from genbound.procedures.no_holdout import choice_share, without_strays
from genbound.sampling.designs import Runs
from genbound.tables.batch import Batch


def test_runs_that_leave_only_neighbours_to_train_on_are_refused():
    runs = Runs(length=20)
    with pytest.raises(InputError, match=r"no row lies far enough .*; supply more rows"):
        runs.split(runs.marked(Batch({}, range(41)), None), 0, False)


def blank_images(**counts):
    labels = np.repeat(list(counts), list(counts.values()))
    return from_arrays(np.zeros((len(labels), 8, 8), np.uint8), labels)


@pytest.mark.parametrize("settle", [with_holdout, without_holdout])
@pytest.mark.parametrize("strays", [1, 2])
def test_no_split_of_images_names_a_stray_class(settle, strays):
    images = blank_images(a=40, b=40, Pat=strays)
    assert {tuple(settle(images, 64, seed).classes) for seed in range(300)} == {("a", "b")}


def test_a_small_class_of_images_with_one_fixing_row_is_kept():
    images = blank_images(a=500, b=500, small=12)
    for seed in range(20):
        split = without_holdout(images, 64, seed)
        assert split.classes == ["a", "b", "small"]
        assert split.share <= choice_share(split.rows) / 2


@pytest.mark.parametrize(
    ("fixing", "kept", "share"),
    [("aaabbb", 6, 1), ("aaab", 4, Fraction(49, 50)), ("aaabxx", 4, Fraction(1, 50 * 2 * 2))],
)
def test_the_choice_of_strays_is_paid_for(fixing, kept, share):
    labels = np.array(list(fixing + "ab" * 50))
    rows, found = without_strays(labels, np.arange(len(fixing)), most_rows=2)
    assert (rows.tolist(), found) == (list(range(kept)), share)
