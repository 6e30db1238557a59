"""What `fit` settles by itself. Held rows lend only their texts and their classes' names."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from genbound.checks.similar_texts import repeating_texts
from genbound.core.arrays import Rows
from genbound.core.sample import Sample
from genbound.evaluate.roles import WEIGHT
from genbound.learners.blend.estimator import Blend
from genbound.learners.table_model import TableModel, commonest_spellings
from genbound.procedures import shares
from genbound.procedures.aiming import Trial
from genbound.procedures.labelled import Drawn

_FOR_A_RARE_CLASS = "auc", "recall"


def with_repeating_texts(drawn: Drawn) -> Drawn:
    """Groups and periods do not keep the copies of a text on one side of the split."""
    if (sampling := drawn.plan.sampling).unit in ("row", "case"):
        return drawn
    texts = repeating_texts(drawn.table.columns.features)
    return drawn.planning(sampling=structs.replace(sampling, texts=texts))


def with_held_share(estimator: Any, drawn: Drawn) -> Drawn:
    """Groups and periods keep the usual share, since their number limits the bound."""
    plan, sample = drawn.plan, drawn.table.sample
    if plan.sampling.group is not None or plan.strata or plan.sliced or plan.per_class:
        return drawn
    if plan.metric == "interval" and len(plan.goals) == 1:
        return drawn.planning(held_share=shares.share_for_intervals(len(sample), plan))
    if not isinstance(estimator, Blend) or plan.coverage or plan.baseline or plan.thresholds:
        return drawn
    pilot = drawn.planning(held_share=shares.LARGEST_SHARE).split()[0][: shares.PILOT_ROWS[1]]
    share = shares.share_for_classes(sample.take(pilot), len(sample), plan, drawn.seed)
    return drawn.planning(held_share=share)


def with_measures_aside(estimator: Any, drawn: Drawn, train: Sample) -> Drawn:
    """For a rare class the error says little, so its AUC and recall are bounded too."""
    plan, sizes = drawn.plan, np.bincount(pd.factorize(train.labels)[0])
    is_open = plan.is_plain and plan.metric == "error" and plan.positive is None
    is_binary = len(sizes) == len(pd.unique(drawn.table.sample.labels)) == 2
    if not (
        is_open
        and is_binary
        and isinstance(estimator, Blend)
        and 3 <= sizes.min() < shares.RARE * len(train)
    ):
        return drawn
    rare = pd.unique(train.labels)[sizes.argmin()]
    return drawn.planning(aside=_FOR_A_RARE_CLASS, positive=class_names(drawn.table.sample)[rare])


def aimed(model: Any, drawn: Drawn, train: Sample, training: Rows, n_held: int) -> Any:
    """The model with the rule for answering that suits the plan."""
    if not (isinstance(model, TableModel) and hasattr(model.learner, "unseen_")):
        return model
    rows, probabilities = vars(model.learner).pop("unseen_")
    names, y = (
        class_names(drawn.table.sample),
        pd.Index(model.classes_).get_indexer(train.labels[rows]),
    )
    weights = drawn.marked.columns.get(WEIGHT, np.ones(len(drawn.marked)))[training[rows]]
    classes = [names[label] for label in model.classes_.tolist()]
    return replace(
        model, gains=Trial(drawn.plan, classes, y, probabilities, weights, n_held).gains()
    )


def class_names(sample: Sample) -> dict[Any, str]:
    """One text for each class, even for one that is blank or differs only in its spaces."""
    codes, classes = pd.factorize(sample.labels)
    written = [text.strip() for text in commonest_spellings(sample, codes) or ()]
    texts = written or list(map(str, classes))
    shown = (text if text == text.strip() != "" else repr(text) for text in texts)
    return dict(zip(classes.tolist(), shown, strict=True))
