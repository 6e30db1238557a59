"""What is settled before training on images: the split, the classes, the size, and their cost."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from genbound.core.provenance import Provenance, holdout_rows
from genbound.core.sample import Sample
from genbound.images import Images, Shape
from genbound.learners.few_rows import FEWEST_ROWS
from genbound.learners.naming import stray_rows
from genbound.procedures.no_holdout import choice_share, training_rows, without_strays

_ENOUGH_HELD = 3_000


@dataclass(frozen=True)
class ImageSplit:
    rows: Provenance
    shape: Shape
    classes: list[Any]
    share: Fraction
    """What is left of δ after paying for whatever the certifying rows chose here."""


def with_holdout(images: Images, longest: int, seed: int) -> ImageSplit:
    """A network gains more from further rows than a table's learner, so fewer are held out."""
    total = len(images)
    held = min(holdout_rows(total, seed).certifying, max(_ENOUGH_HELD, math.ceil(total / 10)))
    rows = Provenance(total - held, held, seed)
    labels = np.asarray(images.labels)[fixing := rows.split()[0]]
    classes = np.unique(labels[~stray_rows(labels)]).tolist()
    return ImageSplit(rows, images.usual_shape(longest, fixing), classes, Fraction(1))


def without_holdout(images: Images, longest: int, seed: int) -> ImageSplit:
    """Every row certifies if the classes are 0, 1, ...: then they and the size are cheap to name.

    Names would be dear, so a few rows fix those. Each way has half of δ. In the first, the
    shares 1/(K(K−1)) of K ≥ 2 classes add up to 1, as do those of the 2·longest² shapes.
    """
    labels = np.asarray(images.labels)
    found = {str(label): label for label in np.unique(labels).tolist()}
    if set(found) != {str(number) for number in range(len(found))}:
        rows = training_rows(Sample(None, labels), seed)
        kept, share = without_strays(labels, fixing := rows.split()[0], FEWEST_ROWS - 1)
        shape, classes = images.usual_shape(longest, fixing), np.unique(labels[kept]).tolist()
        return ImageSplit(rows, shape, classes, share * choice_share(rows) / 2)
    classes = [found[str(number)] for number in range(len(found))]
    share = Fraction(1, 2) / (len(classes) * (len(classes) - 1)) / (2 * longest**2)
    return ImageSplit(Provenance(0, len(images), seed), images.usual_shape(longest), classes, share)
