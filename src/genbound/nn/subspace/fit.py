"""From a user's module and its rows to a network in a subspace, with a certificate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.nn import Module

from genbound.certificate.declarations import UNPADDED, UNSEEN, read_declarations
from genbound.certificate.issue import Offer, least
from genbound.core.budget import Budget
from genbound.core.errors import InputError, check_count
from genbound.core.progress import Listener, listening_if_given
from genbound.core.provenance import Provenance
from genbound.core.seeding import as_seed
from genbound.nn.certified import KEPT_WEIGHTS, CertifiedNetwork, NetworkRows
from genbound.nn.running import seeded, with_weights
from genbound.nn.soundness import check_network
from genbound.nn.stochastic import parameters
from genbound.nn.subspace import tokens
from genbound.nn.subspace.losses import OWN, read_loss
from genbound.nn.subspace.model import SubspaceNetwork
from genbound.nn.subspace.space import Subspace
from genbound.nn.subspace.training import train
from genbound.nn.unseen import FreeWeights

_ROWS_FOR_A_DIMENSION, _ROWS_FOR_A_STEP = 80, 1000
_SETTINGS = "The dimension, the rank and the choice of frozen layers owe nothing to these rows."
_ALSO = {
    OWN: ("The loss function and its clip owe nothing to these rows.",),
    "next-token": ("Each row is a text of its own, and the vocabulary owes nothing to the rows.",),
}


def fit_subspace(
    model: Module,
    data: Any,
    *,
    dimension: int | None = None,
    rank: int | None = None,
    fixed: Iterable[str] | None = None,
    keep_weights: bool = False,
    loss: Any = "error",
    clip: float | None = None,
    smoothing: float = 0.05,
    steps: int | None = None,
    batch_size: int | None = None,
    delta: float = 0.05,
    random_state: Any = 0,
    progress: Listener | None = None,
    independent: bool = False,
    declare: Any = (),
) -> CertifiedNetwork:
    """Train a copy of `model` through a few whole numbers, and certify it by their length in bits.

    Every row trains and certifies, and the result is an ordinary deterministic module. The other
    arguments and the result are those of `fit_stochastic`.

    Args:
        data: the rows. For "next-token", the tokens or a tokenizer's output are enough.
        dimension: how many numbers are trained. Left out, 8 and one more for every 80 rows.
        rank: moves each matrix by a product of two factors of this rank (LoRA).
        fixed: names of layers or parameters that stay as they start, as frozen ones do.
        loss: "error", "absolute-error", "squared-error", "next-token", or a function `(output, y)`
            that gives a differentiable loss for each row.
        clip: the largest miss that counts, or the most that a function's loss does.
        smoothing: for "next-token", the share of uniform that is mixed into the probabilities.
        steps: of the training. Left out, they and `batch_size` suit the network's cost and the
            number of rows. Neither can make the certificate false.

    Examples:
        >>> labels = genbound.nn.fit_subspace(network, (X, y), steps=20).predict(X)
    """
    counts = {"dimension": dimension, "rank": rank, "steps": steps, "batch_size": batch_size}
    for name, count in counts.items():
        if count is not None:
            check_count(name, count)
    scored, seed = read_loss(loss, clip, smoothing), as_seed(random_state)
    budget, module = Budget.equal(delta, [scored.theorem]), parameters.supported_copy(model)
    names = parameters.stochastic_names(module, fixed, normalisers=True)
    if not keep_weights:
        parameters.reinitialise(module, seed)
    every, declared = scored.rows(data), read_declarations(declare)
    if every.kind == "tokens" and UNPADDED not in declared:
        tokens.check_padding(every)
    with listening_if_given(progress), seeded(seed), torch.enable_grad():
        check_network(module, every)
        measure = scored.measure(module, every)
        if every.kind == "tokens" and not independent:
            tokens.check_separate(every)
        given = NetworkRows.of(every, independent, declare, **measure)
        rows = given.drawn
        if keep_weights and scored.name in _ALSO and UNSEEN not in declared:
            raise InputError(
                "under this loss no check can tell whether the kept weights were fitted on these "
                "rows, which would void the bound; if neither your training nor any pretraining "
                f'met them, pass declare="{UNSEEN}"'
            )
        free = FreeWeights("the kept weights" if keep_weights else None, rows, declared)
        free.check(module)
        space = Subspace(
            {name: module.get_parameter(name).detach().clone() for name in names},
            int(dimension or 8 + len(rows) // _ROWS_FOR_A_DIMENSION),
            rank and int(rank),
            min(len(names), 1 + len(rows) // _ROWS_FOR_A_STEP),
            seed,
        )
        levels, offsets = train(module, space, scored, rows, steps, batch_size)
        tried = []
        for chosen in (levels, *[0 * levels] * bool(keep_weights)):  # the start may be better
            # Nothing that training left behind in its copy may help the certified one.
            network = with_weights(module, space.decoded(chosen, offsets))
            predictor = SubspaceNetwork(network, space, chosen, offsets, scored)
            tried.append(
                (Offer(scored.theorem, predictor.evidence(rows), scored.theorem), predictor)
            )
        best = least((offer for offer, _ in tried), budget)  # Occam's bound covers both at once
        offer, predictor = next(pair for pair in tried if pair[0] is best)
        check_network(predictor.network, rows)  # the first weights may have hidden a fault
        scored.measure(predictor.network, rows)
        kept = (KEPT_WEIGHTS,) * bool(keep_weights)
        assumed = _SETTINGS, *kept, *_ALSO.get(scored.name, ())
        used = Provenance(0, len(rows), None)
        return free.checked(given.certified(predictor, offer, used, budget, assumed))
