"""The two public procedures: train a network on its bound, or certify one that is trained."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import torch
from torch import Tensor, nn

from genbound.core.budget import check_delta
from genbound.core.errors import InputError
from genbound.core.progress import Listener, listening
from genbound.core.seeding import as_seed
from genbound.nn.certified import CertifiedNetwork, NetworkRows
from genbound.nn.rows import Rows
from genbound.nn.running import at_initial, seeded, with_weights
from genbound.nn.soundness import check_network
from genbound.nn.stochastic import parameters, priors
from genbound.nn.stochastic.issuing import Issuer
from genbound.nn.stochastic.plan import PRIORS, Scheme, subset_price
from genbound.nn.stochastic.wrapped import Wrapped
from genbound.nn.unseen import FreeWeights

_ARCHITECTURE = "The network's code, and any scaling of the inputs, owe nothing to these rows."
_LEAST_SLACK = 1e-4


def fit_stochastic(
    model: nn.Module,
    data: Any,
    *,
    prior: Literal["data-free", "learnt", "recursive"] = "data-free",
    prior_share: float | None = None,
    train_prior: priors.Trainer | None = None,
    fixed: Iterable[str] | None = None,
    keep_weights: bool = False,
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

    `data` is `(X, y)`, a `Dataset` or a `DataLoader`. The copy is initialised afresh,
    unless `keep_weights` declares that the model's weights owe nothing to these rows.

    A `"learnt"` prior is trained on `prior_share` of the rows (half by default), by
    `train_prior(module, X, y)` if that is given. The layers named in `fixed` stay at the prior. By
    default those are all but the dense ones if the prior is learnt, and otherwise none.

    The certified network draws its weights afresh for each row. With `deterministic`, it is one
    draw, as an ordinary module. `steps` counts gradient steps, and `slack` is about the most that
    Monte Carlo adds to the observed error. `progress(stage, done, total)` hears how far it is.

    Of rows that prove to be copies, or to share a person, only a random one is used, unless they
    are declared `independent`. Kept weights, or a trainer's prior, that look fitted on the
    certifying rows are refused, unless `declare` is `"unseen"`.
    """
    plan = Scheme(prior, bool(deterministic), check_delta(delta), as_seed(random_state))
    _check_effort(steps, slack)
    every = (given := NetworkRows.of(data, independent, declare)).drawn
    rows = given.shuffled(_prior_rows(plan, len(every), prior_share, train_prior), plan.seed)
    module = parameters.supported_copy(model)
    fixed = fixed if fixed is None or isinstance(fixed, str) else list(fixed)
    dense_only = prior == "learnt" and fixed is None
    # A misspelt name must not wait for the prior's training.
    parameters.stochastic_names(module, fixed)
    declared = [_ARCHITECTURE]
    if keep_weights:
        declared.append("As you declared, the model's starting weights owe nothing to these rows.")
    else:
        parameters.reinitialise(module, plan.seed_for("weights"))
    fixing, certifying = every.split(rows)
    name = None if train_prior is None else "the prior from train_prior"
    free = FreeWeights(
        "the kept weights" if keep_weights else name, certifying, given.plan.declared
    )
    with _running(progress), seeded(plan.seed_for("weights", 1)), torch.enable_grad():
        if train_prior is None:
            check_network(module, every)
            free.check(module)
        else:
            declared.append("Your trainer of the prior used only the rows that it was handed.")
        if prior == "learnt":
            module = priors.learn_prior(module, fixing, train_prior, plan.seed_for("prior"))
            check_network(module, every)
            free.check(module)
        names = parameters.stochastic_names(module, fixed, dense_only=dense_only)
        wrapped = _wrap(module, names, fixing if len(fixing) else certifying)
        features = wrapped.features(certifying)
        posteriors = priors.Posteriors(wrapped, plan, features, steps)
        if prior == "learnt":
            chains = posteriors.from_learnt(fixing)
        else:
            chains = posteriors.recursive() if prior == "recursive" else posteriors.data_free()
        issuer = Issuer(wrapped, features, slack)
        return free.checked(issuer.certify(chains, given, rows, *declared))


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

    `initial` is the module or its `state_dict` from before training, and must owe nothing to
    `data`, which may be the training rows. The noise is centred on the trained weights. With
    `principal_axes`, a dense layer's noise follows the axes of its inputs and gradients, which is
    tighter. The other arguments are those of `fit_stochastic`.
    """
    plan = Scheme("data-free", bool(deterministic), check_delta(delta), as_seed(random_state))
    _check_effort(steps, slack)
    given, trained = NetworkRows.of(data, independent, declare), parameters.supported_copy(model)
    rows = given.shuffled(0, plan.seed)  # so that no sorting can aim the Monte Carlo's picks
    every = given.drawn.split(rows)[1]
    start = at_initial(parameters.supported_copy(trained), initial)
    parameters.check_loose_unchanged(trained, initial)
    names = parameters.trained_names(trained, start)
    plan = replace(plan, subsets=subset_price(dict(trained.named_parameters()), names))
    declared = [_ARCHITECTURE, "As you declared, the initial weights owe nothing to these rows."]
    with _running(progress), seeded(plan.seed_for("weights")), torch.enable_grad():
        check_network(trained, every)
        free = FreeWeights("the initial weights", every, given.plan.declared)
        free.check(start, trained)
        wrapped = _wrap(start, names, every)
        features = wrapped.features(every)
        chains = priors.Posteriors(wrapped, plan, features, steps).around(trained, principal_axes)
        issuer = Issuer(wrapped, features, slack)
        return free.checked(issuer.certify(chains, given, rows, *declared))


def _running(progress: Listener | None) -> AbstractContextManager[None]:
    return nullcontext() if progress is None else listening(progress)


def _wrap(module: nn.Module, names: list[str], rows: Rows) -> Wrapped:
    wrapped = Wrapped(module, names, rows.X)
    check_network(with_weights(module, wrapped.some_weights), rows)
    return wrapped


def _check_effort(steps: object, slack: object) -> None:
    if steps is not None and (not isinstance(steps, Integral) or int(steps) < 1):
        raise InputError(f"steps is {steps!r}, but must be a whole number of at least 1")
    if slack is not None and not (isinstance(slack, Real) and _LEAST_SLACK <= float(slack) <= 0.5):
        raise InputError(f"slack is {slack!r}, but must lie between {_LEAST_SLACK:g} and 0.5")


def _prior_rows(plan: Scheme, n: int, share: object, trainer: object) -> int:
    if plan.prior not in PRIORS:
        raise InputError(f"prior is {plan.prior!r}, but must be one of {', '.join(PRIORS)}")
    if plan.prior == "recursive" and (plan.deterministic or n < 2):
        raise InputError(
            "a recursive prior needs two rows or more and covers only a randomized network; "
            "choose another prior"
        )
    if plan.prior != "learnt":
        if share is not None or trainer is not None:
            raise InputError('prior_share and train_prior are for prior="learnt"; add that')
        return 0
    if trainer is not None and not callable(trainer):
        raise InputError("train_prior must be a function of a module, X and y")
    share = 0.5 if share is None else share
    if not (isinstance(share, Real) and 0 < float(share) < 1 and 0 < round(float(share) * n) < n):
        raise InputError(
            f"prior_share is {share!r}, but must lie between 0 and 1 and leave some of the "
            f"{n:,} rows on each side"
        )
    return round(float(share) * n)
