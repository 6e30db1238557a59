"""The two public procedures: train a network on its bound, or certify one that is trained."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from genbound.core.budget import check_delta
from genbound.core.errors import InputError
from genbound.core.progress import Listener, listening_if_given
from genbound.core.seeding import as_seed
from genbound.nn.certified import ARCHITECTURE, CertifiedNetwork, NetworkRows
from genbound.nn.running import at_initial, seeded
from genbound.nn.soundness import check_network
from genbound.nn.stochastic import parameters
from genbound.nn.stochastic.issuing import Issuer
from genbound.nn.stochastic.plan import Scheme, subset_price
from genbound.nn.stochastic.priors import Posteriors
from genbound.nn.stochastic.start import Start, Trainer, check_effort, wrap
from genbound.nn.stochastic.training import Objective
from genbound.nn.unseen import FreeWeights


def fit_stochastic(
    model: nn.Module,
    data: Any,
    *,
    prior: Literal["data-free", "learnt", "recursive"] = "data-free",
    prior_share: float | None = None,
    train_prior: Trainer | None = None,
    fixed: Iterable[str] | None = None,
    keep_weights: bool = False,
    objective: Objective | None = None,
    deterministic: bool = False,
    steps: int | None = None,
    slack: float | None = None,
    delta: float = 0.05,
    random_state: Any = 0,
    progress: Listener | None = None,
    independent: bool = False,
    declare: Any = (),
) -> CertifiedNetwork:
    """Give a copy of `model` Gaussian weights, train them on a PAC-Bayes bound, and certify them.

    Args:
        model: a module that gives logits, one logit for two classes, or an object with `logits`.
        data: `(X, y)`, a dict with `"labels"`, a `Dataset` or a `DataLoader`; labels are 0, 1, ...
        prior: centred on the initial weights ("data-free"), trained on rows that the bound leaves
            out ("learnt"), or taken from the stage before ("recursive").
        prior_share: the share of the rows that trains a learnt prior; by default half.
        train_prior: your function `(module, X, y)` for that, which trains in place or returns a
            module. By default, 20 epochs of AdamW.
        fixed: names of layers or parameters that stay at the prior, without noise. By default all
            but the dense layers if the prior is learnt, and otherwise none.
        keep_weights: declares that the model's weights owe nothing to these rows. Otherwise the
            copy is initialised afresh.
        objective: your function `(scores, y, kl, n)` of a batch, to be minimised. It cannot make
            the bound false: under a recursive prior it trains only the last stage.
        deterministic: certifies one draw of the weights, as an ordinary module. Otherwise the
            network draws its weights afresh for each row.
        steps: gradient steps for each posterior. By default 30 epochs, within 300 to 4,000 steps,
            or 150 steps after a learnt prior.
        slack: about the most that Monte Carlo adds to the observed error. By default 2% of the
            bound's gap and at least 0.001, or 5% and 0.003 where rows are scored in blocks.
        delta: the chance allowed for the certificate to be false.
        random_state: the seed. Keeping the best of several seeds or settings is not paid for.
        progress: a function `(stage, done, total)` that hears how far the run is.
        independent: declares the rows independent. Otherwise, of rows that prove to be copies or to
            share a person, only a random one is used.
        declare: "unseen" accepts kept weights, or a trainer's prior, that look fitted on the rows.

    Returns:
        The network with its certificate.

    Examples:
        >>> bound = genbound.nn.fit_stochastic(network, (X, y), steps=20).certificate_.risk_bound
    """
    plan = Scheme(prior, bool(deterministic), check_delta(delta), as_seed(random_state))
    check_effort(steps, slack)
    if objective is not None and not callable(objective):
        raise InputError("objective must be a function of scores, y, kl and n")
    given = NetworkRows.of(data, independent, declare)
    with listening_if_given(progress), seeded(plan.seed_for("weights", 1)), torch.enable_grad():
        start = Start.of(model, given, plan, prior_share, train_prior, fixed, keep_weights)
        posteriors = Posteriors(start, plan, steps, objective)
        trainers = {"learnt": posteriors.from_learnt, "recursive": posteriors.recursive}
        return Issuer(start, slack).certify(trainers.get(prior, posteriors.data_free)())


def certify_trained(
    model: nn.Module,
    initial: nn.Module | Mapping[str, Tensor],
    data: Any,
    *,
    principal_axes: bool = False,
    deterministic: bool = False,
    steps: int | None = None,
    slack: float | None = None,
    delta: float = 0.05,
    random_state: Any = 0,
    progress: Listener | None = None,
    independent: bool = False,
    declare: Any = (),
) -> CertifiedNetwork:
    """Certify a trained `model` with as much noise on each weight as that weight tolerates.

    The noise is centred on the trained weights, with batch norm's statistics folded into its scale
    and bias. The other arguments and the result are those of `fit_stochastic`.

    Args:
        initial: the module or its `state_dict` from before training. It must owe nothing to `data`,
            which may be the training rows.
        principal_axes: a dense layer's noise follows the axes of its inputs and gradients, which is
            tighter.
        steps: gradient steps on the noise. By default 5 epochs, within 300 to 4,000 steps.

    Examples:
        >>> trained = torch.nn.Linear(2, 2)  # stands for a trained copy of `network`
        >>> result = genbound.nn.certify_trained(trained, network, (X, y), steps=20)
    """
    plan = Scheme("data-free", bool(deterministic), check_delta(delta), as_seed(random_state))
    check_effort(steps, slack)
    given, trained = NetworkRows.of(data, independent, declare), parameters.supported_copy(model)
    rows = given.shuffled(0, plan.seed)  # so that no sorting can aim the Monte Carlo's picks
    every = given.drawn.split(rows)[1]
    before = at_initial(parameters.supported_copy(trained), initial)
    parameters.check_loose_unchanged(trained, initial)
    parameters.fold_statistics(trained, before)
    names = parameters.trained_names(trained, before)
    plan = replace(plan, subsets=subset_price(dict(trained.named_parameters()), names))
    declared = [ARCHITECTURE, "As you declared, the initial weights owe nothing to these rows."]
    with listening_if_given(progress), seeded(plan.seed_for("weights")), torch.enable_grad():
        check_network(trained, every)
        free = FreeWeights("the initial weights", every, given.plan.declared)
        free.check(before, trained)
        start = Start(wrap(before, names, every), given, rows, free, declared)
        chains = Posteriors(start, plan, steps).around(trained, principal_axes)
        return Issuer(start, slack).certify(chains)
