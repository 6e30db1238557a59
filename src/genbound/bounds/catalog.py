"""The closed table of formulas. A line here exports one and enrols it in docs, CLI and tests."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from genbound.bounds import (
    comparison,
    complexity,
    concentration,
    costs,
    derandomised,
    divergences,
    finite,
    growth,
    hammer,
    held_out,
    margins,
    networks,
    online,
    pac_bayes,
    planning,
    primitives,
    rademacher,
    resampling,
    sample_compression,
    sign_off,
    staged,
    vc,
    votes,
)
from genbound.bounds._entry import Entry, Kind, Parameter
from genbound.core.errors import InputError

__all__ = ["CATALOG", "Entry", "Parameter", "find"]

_MODEL = Kind("bound", "deterministic", "upper")
_MODEL_LOWER = Kind("bound", "deterministic", "lower")
_DIFFERENCE = Kind("bound", "deterministic", "difference")
_VOTE = Kind("bound", "vote", "upper")
_RANDOMIZED = Kind("bound", "randomized", "upper")
_RANDOMIZED_LOWER = Kind("bound", "randomized", "lower")
_QUANTITY = Kind("quantity")
_DIAGNOSTIC = Kind("diagnostic")

_FAMILIES: dict[str, dict[Callable[..., Any], Kind]] = {
    "Primitives": {
        primitives.kl_bernoulli: _QUANTITY,
        primitives.kl_upper: _QUANTITY,
        primitives.kl_lower: _QUANTITY,
        primitives.delta_share: _QUANTITY,
    },
    "Concentration": {
        concentration.chernoff: _MODEL,
        concentration.chernoff_lower: _MODEL_LOWER,
        concentration.hoeffding: _MODEL,
        concentration.hoeffding_tail: _QUANTITY,
        concentration.empirical_bernstein: _MODEL,
        concentration.betting: _MODEL,
    },
    "Held-out rows": {
        held_out.holdout: _MODEL,
        held_out.holdout_lower: _MODEL_LOWER,
        held_out.per_class: _MODEL,
        held_out.balanced_error: _MODEL,
        held_out.group_mean: _MODEL,
        held_out.group_rows: _MODEL,
        sign_off.anytime: _MODEL,
        sign_off.anytime_lower: _MODEL_LOWER,
        sign_off.histogram_mean: _MODEL,
        sign_off.histogram_mean_lower: _MODEL_LOWER,
        sign_off.anytime_mean: _MODEL,
        sign_off.anytime_mean_lower: _MODEL_LOWER,
    },
    "Progressive validation and folds": {
        resampling.progressive_kl: _RANDOMIZED,
        resampling.progressive_hoeffding: _RANDOMIZED,
        resampling.progressive_grid: _RANDOMIZED,
        resampling.kfold_union: _RANDOMIZED,
        resampling.kfold_pooled: _RANDOMIZED,
    },
    "Finite classes and Occam": {
        finite.finite_class: _MODEL,
        finite.finite_class_hoeffding: _MODEL,
        finite.occam: _MODEL,
        finite.weighted_union: _MODEL,
    },
    "Growth functions and VC dimension": {
        growth.log_growth_sauer: _QUANTITY,
        growth.log_growth_simple: _QUANTITY,
        growth.log_growth_stumps: _QUANTITY,
        growth.log_growth_halfspaces: _QUANTITY,
        growth.log_growth_trees: _QUANTITY,
        growth.log_growth_votes: _QUANTITY,
        growth.log_growth_relu: _QUANTITY,
        growth.vc_dimension_stumps: _QUANTITY,
        growth.vc_dimension_halfspaces: _QUANTITY,
        growth.vc_dimension_trees: _QUANTITY,
        growth.vc_dimension_votes: _QUANTITY,
        growth.vc_dimension_relu: _QUANTITY,
    },
    "VC bounds": {
        vc.vc_agnostic: _MODEL,
        vc.vc_relative: _MODEL,
        vc.vc_realizable: _MODEL,
        vc.vc_regression: _MODEL,
    },
    "Rademacher bounds": {
        rademacher.rademacher_expected: _MODEL,
        rademacher.rademacher_empirical: _MODEL,
        rademacher.rademacher_monte_carlo: _MODEL,
        rademacher.maximum_discrepancy: _MODEL,
        rademacher.rademacher_from_draws: _QUANTITY,
    },
    "Rademacher complexity of classes": {
        complexity.massart: _QUANTITY,
        complexity.rademacher_growth: _QUANTITY,
        complexity.rademacher_linear_l2: _QUANTITY,
        complexity.rademacher_linear_l1: _QUANTITY,
        complexity.rademacher_union: _QUANTITY,
        complexity.dudley_sum: _QUANTITY,
        complexity.dudley_integral: _QUANTITY,
    },
    "Cost functions": {
        costs.exponential_cost: _QUANTITY,
        costs.logistic_cost: _QUANTITY,
        costs.hinge_cost: _QUANTITY,
        costs.ramp_cost: _QUANTITY,
        costs.cost_bound: _MODEL,
        costs.weighted_vote: _VOTE,
    },
    "Classical margin bounds": {
        margins.margin_rademacher: _MODEL,
        margins.margin_uniform: _MODEL,
        margins.margin_finite: _VOTE,
        margins.margin_kth: _VOTE,
        margins.margin_minimum: _DIAGNOSTIC,
        margins.margin_bernstein: _DIAGNOSTIC,
        margins.adaboost_training: _QUANTITY,
        margins.boosting_training: _QUANTITY,
    },
    "Margin bounds by PAC-Bayes": {
        derandomised.margin_kl: _VOTE,
        derandomised.margin_dirichlet: _VOTE,
        derandomised.margin_dirichlet_loss: _QUANTITY,
        derandomised.margin_dirichlet_exact: _VOTE,
        derandomised.gaussian_linear_loss: _QUANTITY,
        derandomised.gaussian_linear: _MODEL,
    },
    "PAC-Bayes": {
        pac_bayes.pac_bayes_kl: _RANDOMIZED,
        pac_bayes.pac_bayes_kl_lower: _RANDOMIZED_LOWER,
        pac_bayes.pac_bayes_mcallester: _RANDOMIZED,
        pac_bayes.pac_bayes_catoni: _RANDOMIZED,
        pac_bayes.pac_bayes_lambda: _RANDOMIZED,
        pac_bayes.best_tradeoff: _QUANTITY,
        pac_bayes.pac_bayes_quadratic: _RANDOMIZED,
        pac_bayes.pac_bayes_entropy: _RANDOMIZED,
        pac_bayes.pac_bayes_monte_carlo: _RANDOMIZED,
        pac_bayes.pac_bayes_single_draw: _MODEL,
        hammer.occam_hammer: _MODEL,
    },
    "PAC-Bayes in stages": {
        staged.grid_penalty: _QUANTITY,
        staged.pac_bayes_learnt_prior: _RANDOMIZED,
        staged.pac_bayes_recursive_step: _QUANTITY,
        staged.pac_bayes_recursive: _RANDOMIZED,
        staged.pac_bayes_chaining: _RANDOMIZED,
    },
    "Divergences and the Gibbs posterior": {
        divergences.entropy: _QUANTITY,
        divergences.kl_discrete: _QUANTITY,
        divergences.kl_gaussian: _QUANTITY,
        divergences.kl_dirichlet: _QUANTITY,
        divergences.gibbs_posterior: _QUANTITY,
        divergences.gibbs_objective: _QUANTITY,
    },
    "Majority votes": {
        votes.vote_first_order: _VOTE,
        votes.vote_tandem: _VOTE,
        votes.vote_quorum: _VOTE,
        votes.vote_c_bound: _VOTE,
        votes.vote_cantelli: _VOTE,
        votes.vote_dirichlet_loss: _QUANTITY,
    },
    "Transfer and comparison": {
        comparison.transfer: _MODEL,
        comparison.transfer_lower: _MODEL_LOWER,
        comparison.paired_difference: _DIFFERENCE,
        sign_off.paired_conditional: _DIFFERENCE,
        sign_off.histogram_difference: _DIFFERENCE,
        sign_off.anytime_difference: _DIFFERENCE,
    },
    "Sample compression": {
        sample_compression.compression: _MODEL,
        sample_compression.pick_to_learn: _MODEL,
    },
    "Neural networks": {
        networks.spectral_complexity: _QUANTITY,
        networks.network_spectral: _MODEL,
        networks.network_pac_bayes: _MODEL,
        networks.rademacher_frobenius: _QUANTITY,
        networks.rademacher_path: _QUANTITY,
        networks.network_margin: _MODEL,
        networks.vc_dimension_network: _QUANTITY,
        networks.norm_measure: _DIAGNOSTIC,
        networks.flatness_measure: _DIAGNOSTIC,
    },
    "Online learning": {
        online.weighted_majority_mistakes: _QUANTITY,
        online.randomized_majority_loss: _QUANTITY,
        online.hedge_regret: _QUANTITY,
        online.adahedge_regret: _QUANTITY,
    },
    "Planning": {
        planning.rows_for_risk: _QUANTITY,
        planning.rows_for_gap: _QUANTITY,
        planning.plan_rows: _QUANTITY,
        planning.plan_fewest_rows: _QUANTITY,
        planning.plan_power: _QUANTITY,
        planning.plan_bound: _QUANTITY,
    },
}

CATALOG = {
    function.__name__: Entry(function, family, *kind)
    for family, members in _FAMILIES.items()
    for function, kind in members.items()
}


def find(name: str) -> Entry:
    """The entry of this name, written with underscores or hyphens."""
    key = name.replace("-", "_").lower()
    if key in CATALOG:
        return CATALOG[key]
    close = [known for known in CATALOG if known.startswith(key)] or get_close_matches(key, CATALOG)
    if "-" in name:
        close = [known.replace("_", "-") for known in close]
    hint = f"did you mean {' or '.join(close[:4])}?" if close else "see `genbound bound --list`"
    raise InputError(f"there is no bound named {name!r}; {hint}")
