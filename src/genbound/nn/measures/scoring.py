"""What the bounds read from the rows: their scores and their norms."""

import math

import torch
from torch import Tensor

from genbound.core.errors import InputError
from genbound.nn import running
from genbound.nn.measures.graph import Graph
from genbound.nn.measures.guarantees import CAP_ROOM, InputNorms
from genbound.nn.measures.operator_norms import PAD, is_in_range
from genbound.nn.rows import Rows

_ENTRIES_AT_ONCE = 2**21
_CHEAP = 1e9
"""Multiplications that take no time even in float64."""
_ROWS_COMPARED = 2
_RESIDUE = 1e-9


def precisions(graph: Graph, rows: Rows) -> list[torch.dtype]:
    """The types to score in. The second is needed only if a bound from the first says something.

    Folding can cost float32 all its digits, as when the inputs have a large mean.
    """
    if rows.X.dtype == torch.float64 or graph.multiplications * len(rows) <= _CHEAP:
        return [torch.float64]
    both = [torch.float32, torch.float64]
    rough, exact = (_outputs(graph, rows.X[:_ROWS_COMPARED], dtype) for dtype in both)
    return both if running.is_close(rough, exact) else [torch.float64]


def _outputs(graph: Graph, X: Tensor, dtype: torch.dtype) -> Tensor:
    scorer = graph.scorer(torch.empty(0, dtype=dtype, device=running.best_device()))
    at_once = max(_ENTRIES_AT_ONCE // max(step.size for step in graph.steps), 1)
    return running.in_batches(scorer, X, at_once).reshape(len(X), -1).double()


def scores_of(graph: Graph, rows: Rows, dtype: torch.dtype) -> Tensor:
    """From the graph, so that the margins belong to the very layers whose norms are taken."""
    scores = running.class_scores(_outputs(graph, rows.X, dtype), len(rows))
    if not scores.isfinite().all():
        raise InputError("the network's scores are NaN or infinite; check its weights and inputs")
    if int(rows.y.max()) >= scores.shape[1]:
        raise InputError(
            f"a row has the label {int(rows.y.max())}, but the network scores only "
            f"{scores.shape[1]} classes; number the labels from 0"
        )
    return scores


def allowances(scores: Tensor) -> Tensor:
    """What each margin loses to rounding. Scores that cancel to zero are no guide to that."""
    largest = scores.abs().amax(1)
    return running.DOUBT * largest + _RESIDUE * largest.max()


def input_norms(X: Tensor, cap: float | None) -> InputNorms:
    flat = X.reshape(len(X), -1)
    if X.dtype == torch.float64 and not is_in_range(flat):
        raise InputError("the inputs are as small as 1e-100 or as large as 1e100; rescale them")
    columns, longest = torch.zeros(flat.shape[1], dtype=torch.float64), 0.0
    for some in flat.split(max(_ENTRIES_AT_ONCE // 8 // flat.shape[1], 1)):
        squares = some.double().square()
        columns += squares.sum(0)
        longest = max(longest, float(squares.sum(1).max()))
    if cap is not None and math.sqrt(longest) > cap * (1 + CAP_ROOM):
        raise InputError(
            f"input_norm is {cap:g}, but a row has the norm {math.sqrt(longest):.9g}; "
            "give a cap that holds for every input, or leave it out"
        )
    squared = float(columns.sum()), longest, float(columns.max())
    return InputNorms(*(math.sqrt(square) * (1 + PAD) for square in squared))
