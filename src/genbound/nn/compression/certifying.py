"""From a user's network and its training rows to a compressed network with a certificate."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import Module

from genbound import bounds
from genbound.certificate.issue import Offer
from genbound.core.budget import Budget
from genbound.core.errors import check_count
from genbound.core.progress import report_progress
from genbound.core.provenance import Provenance
from genbound.core.seeding import as_seed
from genbound.nn.certified import CertifiedNetwork, NetworkRows
from genbound.nn.compression.model import (
    CompressedNetwork,
    check_only_tensors,
    check_unwrapped,
    given_origins,
)
from genbound.nn.compression.tuning import Survivors, Tuner
from genbound.nn.rows import Rows
from genbound.nn.running import own_copy, seeded, with_weights
from genbound.nn.soundness import check_network
from genbound.nn.statistics import absorb_statistics
from genbound.nn.unseen import FreeWeights

_THEOREM = "compressed-network"
_FREE_INITIAL_WEIGHTS = "As you declared, the certifying rows did not shape the initial weights."

_STAGE = "Pruning and quantising"
_LEVELS = (1.5, 2.5, 4)
_ROWS_FOR_EACH_WEIGHT = 6
"""With fewer rows than this, a weight's bits cost more than it could earn."""
_FAST_PRUNING, _SLOW_PRUNING = 0.5, 0.7
_PATIENCE = 2
_LAST_TUNING = 5


def certify_compressed(
    model: Module,
    data: Any,
    *,
    initial: Module | Mapping[str, Tensor] | None = None,
    delta: float = 0.05,
    steps: int = 300,
    random_state: Any = 0,
    independent: bool = False,
    declare: Any = (),
) -> CertifiedNetwork:
    """Prune, quantise and fine-tune a copy of `model`, and certify that copy by its length in bits.

    The other arguments and the result are those of `fit_stochastic`.

    Args:
        data: the rows, on which `model` may have been trained.
        initial: a module or a state dict, whole or partial, that these rows did not shape. Only the
            difference from it is paid for.
        steps: gradient steps in each round of pruning; 0 turns fine-tuning off.

    Examples:
        >>> result = genbound.nn.certify_compressed(network, (X, y), steps=10)
    """
    budget, seed = Budget.equal(delta, [_THEOREM]), as_seed(random_state)
    steps = check_count("steps", steps, 0)
    check_unwrapped(model)
    network = own_copy(model)
    check_only_tensors(network)
    with seeded(seed):
        rows = (given := NetworkRows.of(data, independent, declare)).drawn
        check_network(network, rows)
        compressed = CompressedNetwork(network, given_origins(model, initial), {})
        origins = compressed.origins
        name = "the initial weights" if compressed.initial else None
        free = FreeWeights(name, rows, given.plan.declared)
        free.check(with_weights(model, origins), model)
        absorb_statistics(network, origins)
        if (tuner := Tuner(network, origins, rows)).has_weights():
            _search(compressed, tuner, rows, budget.delta_for(_THEOREM), steps)
        # Nothing that the search left behind in its copy may help the certified one.
        unused = with_weights(model, compressed.paid)
        compressed = replace(compressed, network=unused)
        check_network(unused, rows)  # again, since the first weights may have hidden a fault
        offer = Offer(_THEOREM, compressed.evidence(rows), _THEOREM)
        assumed = (_FREE_INITIAL_WEIGHTS,) if compressed.initial else ()
        used = Provenance(0, len(rows), None)
        return free.checked(given.certified(compressed, offer, used, budget, assumed))


class _Tried(NamedTuple):
    bound: float
    alive: Survivors
    notches: list[int]


def _search(model: CompressedNetwork, tuner: Tuner, rows: Rows, delta: float, steps: int) -> None:
    """Leave in `model` the network with the least bound of those that are tried.

    The search over sparsity and levels spends no δ: Occam's bound covers every network.
    """

    def tried(alive: Survivors, notches: list[int], steps: int) -> _Tried:
        alive = tuner.rounded(alive, notches, steps)
        model.notches = tuner.install(alive, notches)
        return _Tried(float(bounds.occam(**model.evidence(rows), delta=delta)), alive, notches)

    def least(*candidates: _Tried) -> _Tried:
        return min(candidates, key=lambda candidate: candidate.bound)

    alive = tuner.everything()
    affordable = max(len(rows) // _ROWS_FOR_EACH_WEIGHT, 1)
    counts = _counts(len(alive), affordable)
    origin = tried(alive.take(alive.most_salient(0)), tuner.notches(alive, 1), 0)
    path: list[_Tried] = []
    for done, count in enumerate(counts):
        report_progress(_STAGE, done, len(counts))
        alive = tuner.pruned(alive, count, steps)
        if count <= affordable:
            path.append(
                least(*(tried(alive, tuner.notches(alive, n), steps // 3) for n in _LEVELS))
            )
            if min(recent.bound for recent in path[-_PATIENCE:]) > least(*path).bound:
                break
    best = least(*path)
    best = least(origin, best, tried(best.alive, best.notches, _LAST_TUNING * steps))
    model.notches = tuner.install(best.alive, best.notches)
    report_progress(_STAGE, len(counts), len(counts))


def _counts(n_weights: int, affordable: int) -> list[int]:
    """How many weights survive each round: all at first, and one at the end."""
    counts = [n_weights]
    while counts[-1] > 1:
        share = _FAST_PRUNING if counts[-1] > 2 * affordable else _SLOW_PRUNING
        counts.append(math.floor(share * counts[-1]))
    return counts
