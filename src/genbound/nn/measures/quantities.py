"""The measures: those read off norms and margins, and sharpness. None of them bounds anything."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, functional

from genbound import bounds
from genbound.nn.inputs import called, parts_of
from genbound.nn.measures.graph import Graph
from genbound.nn.measures.layers import LayerNorms
from genbound.nn.rows import Rows
from genbound.nn.running import class_scores, is_wrong, operations_a_row, placed, scores_of

_ERROR_RISE = 0.1
_RADIUS = 1e-3

_MULTIPLICATIONS_A_PASS = 1.5e10
_FEWEST_ROWS, _MOST_ROWS = 32, 2048
_NOISE_ENTRIES = 5e7
_FEWEST_DRAWS, _MOST_DRAWS = 2, 16
_WIDENINGS, _HALVINGS = 12, 4
_ASCENT_STEPS = (1.0, 0.7, 0.5, 0.3)
_ENTRIES_AT_ONCE = 2**25
_USUAL_WIDTH = 256


def log10(value: float) -> float:
    return math.log10(value) if value else -math.inf


def weight_norm(model: Module, less: Module | None = None) -> float:
    """The 2-norm of the module's own parameters, less those of another."""
    parts = [parameter.detach().double() for parameter in model.parameters()]
    if less is not None:
        parts = [own - other.detach() for own, other in zip(parts, less.parameters(), strict=True)]
    return math.hypot(*(float(torch.linalg.vector_norm(part)) for part in parts))


def stable_ranks(layers: Iterable[LayerNorms]) -> float:
    return float(sum((one.frobenius / one.spectral) ** 2 for one in layers if one.spectral))


def norm_measures(graph: Graph, margin: float) -> dict[str, float]:
    layers = [layer for layer in graph.norms.values() if layer.spectral]

    def complexity(norm: str) -> float:
        spread = sum((getattr(layer, norm) / layer.spectral) ** (2 / 3) for layer in layers)
        return spectral + 1.5 * log10(spread)

    kinds = "spectral", "frobenius", "norm_2_1"
    logs = {f"{kind}_product": graph.log_product(kind) / math.log(10) for kind in kinds}
    spectral = logs["spectral_product"]
    logs |= {
        "spectral_rank": spectral + log10(stable_ranks(layers)) / 2,
        "spectral_complexity": complexity("norm_2_1"),
        "path_norm_1": float(graph.log_path_sums(1).max()) / math.log(10),
        "path_norm_2": float(graph.log_path_sums(2).logsumexp(0)) / 2 / math.log(10),
    }
    if graph.initial:
        logs["spectral_complexity_from_initial"] = complexity("norm_2_1_from_initial")
    # Without a positive margin no norm is small enough, so the network ranks last.
    over_margin = {
        f"log10_{name}_over_margin": log - log10(margin) if margin > 0 else math.inf
        for name, log in logs.items()
    }
    return {f"log10_{name}": log for name, log in logs.items()} | over_margin


class Landscape:
    """How much a change in its parameters hurts a module on some rows. It changes the module."""

    def __init__(
        self, model: Module, graph: Graph | None, rows: Rows, size: int | None, seed: int
    ) -> None:
        if graph:
            self.head, work = graph.head, float(graph.multiplications)
            entries: float = sum(step.size for step in graph.steps)
        else:
            scores, work = scores_of(model, rows.X[:2]), operations_a_row(model, rows.X) / 2
            are_chances = scores.min() >= 0 and scores.sum(1).allclose(scores.new_ones(2))
            self.head, entries = "softmax" if are_chances else None, work / _USUAL_WIDTH
        self.model, self.generator = model, torch.Generator().manual_seed(seed)
        size = size or min(max(int(_MULTIPLICATIONS_A_PASS / work), _FEWEST_ROWS), _MOST_ROWS)
        rows = rows.take(torch.randperm(len(rows), generator=self.generator)[:size])
        self.X = placed(rows.X, model)
        self.y = rows.y.to(parts_of(self.X)[0].device)
        self.weights = [p.requires_grad_() for p in model.parameters() if p.is_floating_point()]
        self.trained = [weight.detach().clone() for weight in self.weights]
        self.at_once = max(int(_ENTRIES_AT_ONCE / entries), 1)

    def sharpness(self, distance: float, n: int) -> dict[str, Any]:
        noise = self._tolerated_noise()
        return {
            "sharpness_rows": len(self.y),
            "tolerated_noise": noise,
            "noise_sharpness": noise and noise**-2,
            "pac_bayes_sharpness": noise and bounds.flatness_measure(distance, noise, n),
            "worst_case_sharpness": self._worst_case(),
        }

    @torch.no_grad()
    def _move(self, changes: list[Tensor], scale: float) -> None:
        for weight, trained, change in zip(self.weights, self.trained, changes, strict=True):
            torch.add(trained, change, alpha=scale, out=weight)

    def _scores(self, X: Any) -> Tensor:
        output = called(self.model, X)
        if self.head == "softmax":
            output = output.clamp(min=torch.finfo(output.dtype).tiny).log()
        elif self.head == "sigmoid":
            output = output.logit(torch.finfo(output.dtype).eps)
        return class_scores(output, len(X))

    def _tolerated_noise(self) -> float | None:
        """The deviation of Gaussian noise that raises the error by 0.1, if any does.

        Each part of the rows has its own draw, which is the same at every deviation tried.
        """
        entries = sum(weight.numel() for weight in self.weights)
        n_draws = min(max(int(_NOISE_ENTRIES / entries), _FEWEST_DRAWS), _MOST_DRAWS, len(self.y))
        draws = [
            [torch.randn(w.shape, generator=self.generator).to(w) for w in self.weights]
            for _ in range(n_draws)
        ]
        parts = torch.arange(len(self.y)).tensor_split(n_draws)

        @torch.no_grad()
        def error(noise: float) -> float:
            wrong = 0
            for draw, part in zip(draws, parts, strict=True):
                X, y = self.X[part], self.y[part]
                self._move(draw, noise)
                scores = torch.cat([self._scores(some) for some in X.split(self.at_once)])
                wrong += int(is_wrong(scores, y).sum())
            return wrong / len(self.y)

        target = error(0.0) + _ERROR_RISE
        typical = math.hypot(*(float(w.norm()) for w in self.trained)) / math.sqrt(entries)
        low, high, noise = 0.0, math.inf, typical / 2
        for _ in range(_WIDENINGS):
            low, high = (low, noise) if error(noise) >= target else (noise, high)
            if low and high < math.inf:
                break
            noise = low * 4 or high / 4
        else:
            return None if high == math.inf else high
        for _ in range(_HALVINGS):
            noise = math.sqrt(low * high)
            low, high = (low, noise) if error(noise) >= target else (noise, high)
        return math.sqrt(low * high)

    def _loss(self, with_gradient: bool) -> float:
        self.model.zero_grad()
        total = 0.0
        for X, y in zip(self.X.split(self.at_once), self.y.split(self.at_once), strict=True):
            with torch.set_grad_enabled(with_gradient):
                loss = functional.cross_entropy(self._scores(X), y, reduction="sum")
            if with_gradient:
                loss.backward()
            total += loss.item()
        return total / len(self.y)

    def _worst_case(self) -> float:
        """The largest rise in the loss that signed ascent finds in a box, over 1 + the loss."""
        reach = [_RADIUS * (trained.abs() + 1) for trained in self.trained]
        changes = [torch.zeros_like(trained) for trained in self.trained]
        losses = []
        self._move(changes, 1.0)
        for size in _ASCENT_STEPS:
            losses.append(self._loss(with_gradient=True))
            for weight, change, most in zip(self.weights, changes, reach, strict=True):
                if weight.grad is not None:
                    change.addcmul_(weight.grad.sign(), most, value=size).clamp_(-most, most)
            self._move(changes, 1.0)
        losses.append(self._loss(with_gradient=False))
        return (max(losses) - losses[0]) / (1 + losses[0])
