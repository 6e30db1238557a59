"""From a user's network and its training rows to a compressed network with a certificate."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from torch import Tensor
from torch.nn import Module

from genbound.certificate.issue import Offer
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.core.seeding import as_seed
from genbound.nn.certified import CertifiedNetwork, NetworkRows, certified_network
from genbound.nn.compression.model import CompressedNetwork
from genbound.nn.compression.origins import (
    absorb_statistics,
    all_origins,
    check_only_tensors,
    check_unwrapped,
    given_origins,
    tensors_of,
)
from genbound.nn.compression.search import compress
from genbound.nn.compression.tuning import Tuner
from genbound.nn.initial import fitted_already
from genbound.nn.predictor import Weights
from genbound.nn.running import own_copy, seeded
from genbound.nn.soundness import check_network

_THEOREM = "compressed-network"
_FREE_INITIAL_WEIGHTS = "As you declared, the certifying rows did not shape the initial weights."


def certify_compressed(
    model: Module,
    data: Any,
    *,
    initial: Module | Mapping[str, Tensor] | None = None,
    delta: float = 0.05,
    steps: int = 300,
    random_state: Any = 0,
    independent: bool = False,
) -> CertifiedNetwork:
    """Prune, quantise and fine-tune a copy of `model`, and certify that copy by its length in bits.

    `data` is `(X, y)`, a `Dataset` or a `DataLoader`; `model` may have been trained on it. With
    `initial` weights, which these rows must not have shaped, only the difference is paid for.
    `steps` is the number of gradient steps in each round of pruning; 0 turns fine-tuning off.
    `independent` is as in `fit_stochastic`.
    """
    budget, seed = Budget.equal(delta, [_THEOREM]), as_seed(random_state)
    if not isinstance(steps, Integral) or steps < 0:
        raise InputError(f"steps is {steps!r}, but must be a whole number from 0 up")
    check_unwrapped(model)
    network = own_copy(model)
    check_only_tensors(network)
    with seeded(seed):
        rows = (given := NetworkRows.of(data, independent)).drawn
        check_network(network, rows)
        compressed = CompressedNetwork(network, given_origins(model, initial), {})
        origins = all_origins(compressed.paid, compressed.initial)
        warnings: tuple[str, ...] = ()
        if compressed.initial:
            warnings = fitted_already(_with_tensors(model, origins), model, rows)
        absorb_statistics(network, origins)
        if (tuner := Tuner(network, origins, rows)).has_weights():
            compress(compressed, tuner, rows, budget.delta_for(_THEOREM), int(steps))
        # Nothing that the search left behind in its copy may help the certified one.
        unused = _with_tensors(model, compressed.paid)
        compressed = replace(compressed, network=unused)
        check_network(unused, rows)  # again, since the first weights may have hidden a fault
        return certified_network(
            compressed,
            given,
            Offer(_THEOREM, compressed.evidence(rows), _THEOREM),
            Provenance(0, len(rows), None),
            budget,
            also_assumes=(_FREE_INITIAL_WEIGHTS,) if compressed.initial else (),
            warnings=warnings,
        )


def _with_tensors(model: Module, values: Weights) -> Module:
    network = own_copy(model)
    for name, tensor in tensors_of(network).items():
        tensor.data = values[name].detach().to(tensor.device, copy=True)
    return network
