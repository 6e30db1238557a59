"""`measure`: every measure and norm bound of a trained network."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from genbound.certificate.declarations import read_declarations
from genbound.core.arrays import Floats
from genbound.core.budget import check_delta
from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError, check_count, check_positive
from genbound.core.seeding import as_seed
from genbound.nn import running
from genbound.nn.loose import as_bytes
from genbound.nn.measures import guarantees, quantities
from genbound.nn.measures.graph import Graph
from genbound.nn.measures.layers import Dense, LayerNorms
from genbound.nn.measures.result import NetworkMeasures, NormBound
from genbound.nn.measures.tracing import Uncovered, finite, trace
from genbound.nn.reach import tensors_of
from genbound.nn.rows import Rows, as_rows
from genbound.nn.soundness import check_row_by_row
from genbound.nn.unseen import FreeWeights
from genbound.sampling.choosing import require_independent

_CAVEAT = "They compare networks, and bound nothing."
_NO_MARGIN = (
    " A tenth of the rows or more have no positive margin, so measures over it are infinite."
)
_NO_PRODUCTS = " Products of norms, and margins over them, need a network that a bound covers."
_TRAINED = (
    "`initial` holds the trained weights, or some of them, as a state_dict or a shared layer does "
    "unless it is copied; keep copy.deepcopy(model) from before training, or leave `initial` out"
)
_ENTRIES_AT_ONCE = 2**21
_CHEAP = 1e9
"""Multiplications that take no time even in float64."""
_ROWS_COMPARED = 2
_RESIDUE = 1e-9


def measure(
    model: Module,
    loader: Any,
    *,
    initial: Module | Mapping[str, Tensor] | None = None,
    delta: float = 0.05,
    input_norm: float | None = None,
    sharpness: bool = True,
    sharpness_rows: int | None = None,
    random_state: Any = 0,
    independent: bool = False,
    declare: Any = (),
) -> NetworkMeasures:
    """The margins, norms, sharpness and norm bounds of a classifier on its training rows.

    Args:
        model: a module that gives a score for each class, or one score for class 1 against 0. One
            that no bound covers, such as a transformer, gets the measures that need none. A copy is
            measured, in evaluation mode.
        loader: the rows, as `data` in `fit_stochastic`, with no random augmentation. All are read
            into memory.
        initial: the module before training, or a copy of its whole `state_dict()` from then,
            sharing no tensor with `model`. Distances and the spectral bound start from it.
        delta: the probability that any of the bounds fails.
        input_norm: a cap on the 2-norm of every input in the population, known beforehand. Left
            out, the PAC-Bayes bound takes a cap from a grid, and pays for it.
        sharpness: False skips the two measures that change the weights and score the rows again.
        sharpness_rows: the size of their subsample. Left out, 32 to 2,048, by a row's cost.
        random_state: for that subsample and the noise.
        independent: allows a bound that is not vacuous on rows that look dependent.
        declare: "unseen" allows one from `initial` weights that look fitted on the rows.

    Returns:
        The `bounds` by name, the `measures` as a `Diagnostic`, and each row's margin in `margins`.

    Examples:
        >>> genbound.nn.measure(network, (X, y), sharpness=False).measures.values["parameters"]
        6
    """
    delta, seed = check_delta(delta), as_seed(random_state)
    _check_settings(input_norm, sharpness_rows)
    declared = read_declarations(declare)
    no_autocast = torch.autocast(running.best_device().type, enabled=False)
    with torch.inference_mode(False), no_autocast, running.seeded(seed):
        given, model = model, _working_copy(model)
        rows = _as_read(model, as_rows(loader))
        start = None if initial is None else _initial_module(initial, _uncompiled(given))
        graph: Graph | None = None
        bounds: dict[str, NormBound] = {}
        try:
            traced = trace(model, rows.X)
        except Uncovered as reason:
            refused = dict.fromkeys(guarantees.THEOREM_OF, str(reason))
            scores, layers = _own_scores(model, rows, reason), _matrices(model, start)
        else:
            from_state = not isinstance(initial, Module)
            graph = traced if start is None else _with_initial(traced, start, rows.X, from_state)
            net = guarantees.Examined(graph, rows.X, input_norm and float(input_norm))
            scores, bounds = _bounded(net, rows, delta)
            refused, layers = guarantees.refusals(graph), tuple(graph.norms.values())
        if not all(bound.vacuous for bound in bounds.values()):
            require_independent(rows.table(), rows.target(), independent, "a norm bound")
        if start is not None and bounds and not bounds["spectral"].vacuous:
            FreeWeights("the initial weights", rows, declared).check(start, model)

        margins, normalised = running.margins(scores, rows.y).numpy(), None
        margin = float(np.quantile(margins, 0.1, method="inverted_cdf"))
        values: dict[str, Any] = {
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "training_error": float(np.mean(_counted(scores, rows) <= 0)),
            "training_loss": float(torch.nn.functional.cross_entropy(scores, rows.y)),
            "margin": margin,
            "weight_norm": (distance := quantities.weight_norm(model)),
        }
        if start is not None:
            values["distance_from_initial"] = distance = quantities.weight_norm(model, start)
        values["stable_rank_sum"] = quantities.stable_ranks(layers)
        if graph:
            values |= {} if refused else {"vc_dimension": guarantees.vc_dimension(graph)}
            values |= quantities.norm_measures(graph, margin)
            typical = quantities.log10(net.rows_norm / len(rows))
            normalised = margins * 10 ** -max(values["log10_spectral_complexity"] + typical, -200.0)
        sha256 = graph.digest() if graph else _digest(model)
        if sharpness and values["parameters"]:
            landscape = quantities.Landscape(model, graph, rows, sharpness_rows, seed)
            values |= landscape.sharpness(distance, len(rows))

    caveat = _CAVEAT + (_NO_MARGIN * (margin <= 0) if graph else _NO_PRODUCTS)
    measures, name = Diagnostic("network measures", values, caveat), type(model).__name__
    return NetworkMeasures(
        name, sha256, delta, bounds, refused, measures, layers, margins, normalised
    )


def _bounded(
    net: guarantees.Examined, rows: Rows, delta: float
) -> tuple[Tensor, dict[str, NormBound]]:
    """The scores are the graph's, so that margins belong to the very layers whose norms are taken.

    Those in float32 will do if no bound from them says anything. Folding can cost them all their
    digits, though, as when the inputs have a large mean.
    """
    graph, rough, exact = net.graph, torch.float32, torch.float64
    at_once = max(_ENTRIES_AT_ONCE // max(step.size for step in graph.steps), 1)

    def outputs(X: Any, dtype: torch.dtype) -> Tensor:
        scorer = graph.scorer(torch.empty(0, dtype=dtype, device=running.best_device()))
        return running.in_batches(scorer, X, at_once).reshape(len(X), -1).double()

    is_cheap = rows.X.dtype == torch.float64 or graph.multiplications * len(rows) <= _CHEAP
    few = rows.X[:_ROWS_COMPARED]
    is_rough = not is_cheap and running.is_close(outputs(few, rough), outputs(few, exact))
    for dtype in (rough, exact) if is_rough else (exact,):
        scores = _checked(running.class_scores(outputs(rows.X, dtype), len(rows)), rows)
        found = net.bounds(np.sort(_counted(scores, rows)), delta)
        if all(bound.vacuous for bound in found.values()):
            break
    return scores, found


def _counted(scores: Tensor, rows: Rows) -> Floats:
    """Each margin, less what rounding may add. Scores that cancel to zero are no guide to that."""
    largest = scores.abs().amax(1)
    allowances = running.DOUBT * largest + _RESIDUE * largest.max()
    return (running.margins(scores, rows.y) - allowances).numpy()


def _own_scores(model: Module, rows: Rows, reason: Uncovered) -> Tensor:
    try:
        check_row_by_row(model, rows.X)
        return _checked(running.scores_of(model, rows.X).double(), rows)
    except InputError as error:
        raise InputError(f"{error}. Besides, {reason}") from error


def _checked(scores: Tensor, rows: Rows) -> Tensor:
    if int(rows.y.max()) >= finite(scores).shape[1]:
        raise InputError(
            f"a row has the label {int(rows.y.max())}, but the network scores only "
            f"{scores.shape[1]} classes; number the labels from 0"
        )
    return scores


def _matrices(model: Module, start: Module | None) -> tuple[LayerNorms, ...]:
    """The norms of a network that has no graph."""

    def dense(module: Module) -> dict[str, Dense]:
        tables = {part.weight for part in module.modules() if isinstance(part, torch.nn.Embedding)}
        return {
            name: Dense(weight.detach().double(), None, weight.shape[1:], weight.shape[:1])
            for name, weight in module.named_parameters()
            if weight.ndim == 2 and weight not in tables
        }

    before = {} if start is None else dense(start)
    return tuple(layer.norms(name, before.get(name)) for name, layer in dense(model).items())


def _digest(model: Module) -> str:
    sha = hashlib.sha256()
    for tensor in tensors_of(model).values():
        sha.update(as_bytes(tensor).numpy().data)
    return sha.hexdigest()


def _check_settings(cap: object, size: object) -> None:
    if cap is not None:
        check_positive("input_norm", cap)
    if size is not None:
        check_count("sharpness_rows", size, 2)


def _as_read(model: Module, rows: Rows) -> Rows:
    """The rows in the type in which the module reads them."""
    if len(rows) < 2:
        raise InputError("there is only one row; give at least two")
    if not isinstance(X := rows.X, Tensor):
        return rows
    if not X.is_floating_point():
        try:
            running.scores_of(model, X[:2])
        except InputError:  # it does not take whole numbers as they are
            X = X.float()
    return Rows(X.to(running.placed(X[:1], model).dtype), rows.y)


def _uncompiled(model: Module) -> Module:
    return getattr(model, "_orig_mod", model)


def _working_copy(model: Module) -> Module:
    """Half precision rounds more coarsely than the margins allow for."""
    copy = running.own_copy(_uncompiled(model))
    is_coarse = any(p.dtype in (torch.float16, torch.bfloat16) for p in copy.parameters())
    return copy.float() if is_coarse else copy


def _initial_module(initial: Module | Mapping[str, Tensor], model: Module) -> Module:
    """The network before training. Nothing that training changed may stand in for a part of it.

    A module is copied whole, since its state can omit what it uses.
    """
    state = _uncompiled(initial).state_dict() if isinstance(initial, Module) else initial
    start = running.at_initial(_working_copy(model), state)
    pairs = zip(start.parameters(), model.parameters(), strict=True)
    is_unchanged = all(torch.equal(before, after.to(before)) for before, after in pairs)
    if is_unchanged or _places(state.values()) & _places(model.state_dict().values()):
        raise InputError(_TRAINED)
    return _working_copy(initial) if isinstance(initial, Module) else start


def _with_initial(graph: Graph, start: Module, X: Any, from_state: bool) -> Graph:
    before = trace(start, X)
    if before.outline() != graph.outline():
        raise InputError("the network runs other layers with its initial weights; leave them out")
    if _places(t for t in before.sources if t.requires_grad) & _places(graph.sources):
        raise InputError(_TRAINED)
    if from_state and _places(before.sources) - _places(start.state_dict().values()):
        raise InputError(
            "the network computes with a tensor that its state_dict lacks; "
            "give copy.deepcopy(model) from before training as `initial`"
        )
    return replace(graph, initial=dict(zip(graph.layers, before.layers.values(), strict=True)))


def _places(tensors: Iterable[object]) -> set[int]:
    return {t.data_ptr() for t in tensors if isinstance(t, Tensor) and t.numel()}
