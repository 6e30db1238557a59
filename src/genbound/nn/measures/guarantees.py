"""The bounds for a traced network: which theorems cover it, and the evidence for each."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from genbound import bounds
from genbound.certificate.claim import Claim
from genbound.certificate.theorems import Evidence, norms
from genbound.certificate.theorems.norms import LOG_STEP, step_above, step_below
from genbound.core.arrays import Floats
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.rounding import is_vacuous
from genbound.nn.measures.chain import as_chain
from genbound.nn.measures.graph import Activation, Graph, MaxPool
from genbound.nn.measures.layers import PAD, Layer, is_in_range
from genbound.nn.measures.result import NormBound

THEOREM_OF = {
    "vc": "network-vc",
    "spectral": "network-spectral",
    "pac_bayes": "network-spectral-pac-bayes",
    "frobenius": "network-frobenius",
    "path": "network-path",
}

# Inputs that were scaled to a declared norm in float32 exceed it by a little.
_CAP_ROOM = 1e-6
_ENTRIES_AT_ONCE = 2**18
_MARGINS_TRIED = 32
_SLIPS_TRIED = (0.03, 1e-3, 1e-5)
_SMALLEST_NORM = 1e-30
_INITIAL_UNSEEN = (
    "The initial weights, and the buffers and constants beside them, were set without these rows."
)


def refusals(graph: Graph) -> dict[str, str]:
    """The bounds whose theorems do not cover the architecture, and the first layer at fault."""
    for step in graph.steps:
        if type(step.operation) is Activation and step.operation.slope is None:
            reason = f"{step.name} is no ReLU, which the proof needs"
            return {name: reason for name in THEOREM_OF if name != "spectral"}
    return {}


def vc_dimension(graph: Graph) -> float:
    """An upper bound for the sets of labelled inputs on which such a network can be wrong."""
    degrees, parameters = {graph.steps[0]: 0}, 0
    counts, tests = [], []
    for step in graph.steps[1:]:
        operation = step.operation
        degrees[step] = max(degrees[read] for read in step.reads) + isinstance(operation, Layer)
        if isinstance(operation, Layer):
            parameters += sum(tensor.numel() for tensor in operation.tensors)
        elif degrees[step] and isinstance(operation, Activation):
            each = math.comb(operation.window, 2) if isinstance(operation, MaxPool) else 1
            counts.append(parameters)
            tests.append(step.size * max(each, 1) * degrees[step])
    output = graph.steps[-1]
    rivals = max(output.size - 1, 1)
    return bounds.vc_dimension_network([*counts, parameters], [*tests, rivals * degrees[output]])


class Examined:
    """The bounds of a network on some rows, for whichever margins those turn out to have."""

    def __init__(self, graph: Graph, X: Tensor, input_norm: float | None) -> None:
        self.graph, self._n, self._input_norm = graph, (n := len(X)), input_norm
        self.rows_norm, self._longest_row, longest_column = _input_norms(X, input_norm)
        # Biases are weights on a constant feature. It is near a row's length, so that neither the
        # data's norm nor those weights grow much.
        has_bias = any(layer.bias is not None for layer in graph.layers.values())
        half_a_row = self.rows_norm / math.sqrt(n) / 2
        self._constant_steps = [step_below(math.log(half_a_row or 1.0))] if has_bias else []
        self._constant = sum(math.exp(step * LOG_STEP) for step in self._constant_steps)
        data_norm = math.hypot(self.rows_norm, math.sqrt(n) * self._constant) * (1 + PAD)
        self._chain = chain = as_chain(graph, self._constant)
        # Two proofs peel one unit at a time. Peeling a layer with k activations costs a factor 2k,
        # as log₂(2k) plain layers do.
        peeled = as_chain(graph, self._constant, pools_as_relus=True)
        layers = math.ceil(len(peeled.frobenius_norms) * math.log2(2 * peeled.slopes))
        log_path_norm = float(graph.log_path_sums(1, pools_as_relus=True).max())
        self._caps: dict[str, Evidence] = {
            "spectral": {
                "spectral_steps": list(map(step_above, _logs(chain.spectral_norms))),
                "distance_steps": list(map(step_above, _logs(chain.distances))),
                "other_steps": self._constant_steps,
                "data_norm": data_norm,
                "width": chain.width,
            },
            "frobenius": {
                "product_step": step_above(sum(_logs(peeled.frobenius_norms))),
                "other_steps": self._constant_steps,
                "layers": layers,
                "data_norm": data_norm,
                "outputs": graph.steps[-1].size,
            },
            "path": {
                "path_step": step_above(log_path_norm + PAD),
                "layers": layers,
                "column_norm": max(longest_column, has_bias * math.sqrt(n) * (1 + PAD)),
                "features": graph.steps[0].size + has_bias,
                "outputs": graph.steps[-1].size,
            },
        }

    def bounds(self, margins: Floats, delta: float) -> dict[str, NormBound]:
        """They hold together. The margins rise, and each is less an allowance for rounding."""
        # Which bounds share δ depends on the architecture alone.
        names = [name for name in THEOREM_OF if name not in refusals(self.graph)]
        budget, found = Budget.equal(delta, names), {}
        for name in names:
            share = budget.delta_for(name)
            if name == "vc":
                errors, dimension = int(np.sum(margins <= 0)), vc_dimension(self.graph)
                evidence: Evidence = {"errors": errors, "vc_dimension": dimension, "n": self._n}
            else:
                evidence = self._best_evidence(name, margins, share)
            claim = Claim(THEOREM_OF[name], evidence, share)
            found[name] = NormBound.of(claim, self._assumed(name))
        return found

    def _assumed(self, name: str) -> tuple[str, ...]:
        if name == "spectral" and self.graph.initial:
            return (_INITIAL_UNSEEN,)
        if name == "pac_bayes" and (cap := self._input_norm) is not None:
            return (f"As you declared, no input in the population is longer than {cap:g}.",)
        return ()

    def _best_evidence(self, name: str, margins: Floats, delta: float) -> Evidence:
        """At the best margin on the grid; if all are vacuous, at the usual one.

        A vacuous bound tends to 1 as the margin grows past every row's, which would hide its size.
        """
        log_bound = partial(norms.log_unclipped, THEOREM_OF[name], delta=delta)

        def at_margin(step: int) -> list[Evidence]:
            within = np.searchsorted(margins, math.exp(step * LOG_STEP) * (1 + PAD), side="right")
            counted = {"theta_step": step, "margin_risk": int(within) / self._n, "n": self._n}
            tried = self._noises(step) if name == "pac_bayes" else [self._caps[name]]
            return [{**rest, **counted} for rest in tried]

        def best(steps: list[int], **changes: float) -> Evidence:
            return min(({**e, **changes} for step in steps for e in at_margin(step)), key=log_bound)

        def says_nothing(evidence: Evidence) -> bool:
            return is_vacuous(math.exp(min(log_bound(evidence), 0.0)))

        positive = np.log(margins[margins > 0])
        if not len(positive):
            return best([0])
        usual, top = step_below(positive[len(positive) // 10]), step_below(positive[-1])
        if not says_nothing(best([top], margin_risk=0.0)):
            shares = np.linspace(0, 1, _MARGINS_TRIED) ** 2
            tried = best(
                sorted({step_below(log - 2 * PAD) for log in np.quantile(positive, shares)})
            )
            if not says_nothing(tried):
                return tried
        return best([usual])

    def _noises(self, theta_step: int) -> Iterator[Evidence]:
        cap, steps, chain = self._input_norm, self._constant_steps, self._chain
        if cap is None:
            steps = [*steps, step_above(*_logs([self._longest_row]))]
            cap = math.exp(steps[-1] * LOG_STEP)
        else:
            cap *= 1 + _CAP_ROOM
        input_norm = math.hypot(cap, self._constant) * (1 + PAD)
        spectral = [max(norm, _SMALLEST_NORM) for norm in chain.spectral_norms]
        room = norms.log_tolerated(spectral, theta_step, input_norm)
        for slip in _SLIPS_TRIED:
            reach = 2 * math.sqrt(chain.width) + math.sqrt(2 * math.log(len(spectral) / slip))
            yield {
                "noise_step": step_below(room - math.log(reach)),
                "other_steps": steps,
                "spectral_norms": spectral,
                "frobenius_norms": chain.frobenius_norms,
                "input_norm": input_norm,
                "width": chain.width,
            }


def _input_norms(X: Tensor, cap: float | None) -> list[float]:
    """Upper bounds on the 2-norms of the rows' matrix, its longest row and its longest column."""
    flat = X.reshape(len(X), -1)
    if X.dtype == torch.float64 and not is_in_range(flat):
        raise InputError("the inputs are as small as 1e-100 or as large as 1e100; rescale them")
    columns, longest = torch.zeros(flat.shape[1], dtype=torch.float64), 0.0
    for some in flat.split(max(_ENTRIES_AT_ONCE // flat.shape[1], 1)):
        squares = some.double().square()
        columns += squares.sum(0)
        longest = max(longest, float(squares.sum(1).max()))
    if cap is not None and math.sqrt(longest) > cap * (1 + _CAP_ROOM):
        raise InputError(
            f"input_norm is {cap:g}, but a row has the norm {math.sqrt(longest):.9g}; "
            "give a cap that holds for every input, or leave it out"
        )
    return [math.sqrt(square) * (1 + PAD) for square in (columns.sum(), longest, columns.max())]


def _logs(values: list[float]) -> list[float]:
    return [math.log(value) if value else -math.inf for value in values]
