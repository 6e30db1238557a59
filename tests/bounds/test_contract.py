"""What every function in the catalog owes."""

import itertools
import json
import math
from inspect import signature

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genbound import bounds
from genbound.bounds._arguments import ARGUMENTS, OPTIONS
from genbound.bounds.catalog import CATALOG, find
from genbound.core.errors import InputError
from tests.bounds.examples import example

BOUNDS = [name for name, entry in CATALOG.items() if entry.status == "bound"]
GIVE_LISTS = {"per_class", "gibbs_posterior"}
# Upper bounds rise with these, and lower bounds fall.
LOOSENING = {
    *("kl", "first_kl", "entropy", "log_ratio", "distance", "bits", "kept", "models", "folds"),
    *("vc_dimension", "pseudo_dimension", "rademacher", "correlation", "discrepancy", "variance"),
    *("grid_size", "data_norm", "lipschitz", "total_weight", "input_norm", "disagreements"),
}
RISKS = {"risk", "margin_risk", "first_risk", "mean_loss", "errors", "total_loss", "tandem_risk"}
EDGES = {
    **dict.fromkeys(["risk", "margin_risk", "tandem_risk", "true_risk", "first_risk"], (0, 1)),
    **dict.fromkeys(["kl", "first_kl", "bits", "rademacher", "divergence"], (0, math.inf)),
    **dict.fromkeys(["vc_dimension", "distance", "log_growth"], (0, math.inf)),
    "log_ratio": (-math.inf, math.inf),
    "n": (1, 2, 10**9),
    "delta": (1e-300, 1e-12, 0.999),
    "theta": (1e-300, 1),
    "models": (1, 1e300),
}


def takes(name, argument):
    return any(p.name == argument and p.form == "number" for p in CATALOG[name].parameters)


def call(name, **changes):
    return CATALOG[name].function(**example(name) | changes)


def test_the_catalog_is_the_public_surface():
    assert sorted(CATALOG) == sorted(bounds.__all__)
    assert all(getattr(bounds, name) is entry.function for name, entry in CATALOG.items())


def test_no_argument_name_is_unused():
    used = {p.name for entry in CATALOG.values() for p in entry.parameters}
    assert used == ARGUMENTS.keys() | OPTIONS.keys()


def test_names_are_found_with_hyphens_and_misspellings_get_a_hint():
    assert find("pac-bayes-kl").function is bounds.pac_bayes_kl
    with pytest.raises(InputError, match="did you mean holdout"):
        find("holdot")


@pytest.mark.parametrize("name", CATALOG)
class TestEveryFunction:
    def test_docstring(self, name):
        entry = CATALOG[name]
        assert list(entry.sections) == ["Statement", "Assumptions", "Source"]
        assert ("A diagnostic" in entry.sections["Assumptions"]) == (entry.status == "diagnostic")

    def test_plain_data_gives_a_float(self, name):
        value = CATALOG[name].function(**json.loads(json.dumps(example(name))))
        assert type(value) is (np.ndarray if name in GIVE_LISTS else float)
        assert np.isfinite(value).all()

    def test_bad_input_names_the_argument(self, name):
        for parameter in CATALOG[name].parameters:
            bad = [math.nan, "0.1", [[0.1], [0.1, 0.2]], 10**400]
            if parameter.form == "list":
                bad += [[], 1, [0.5, math.nan], [-math.inf]]
            elif parameter.form == "number":
                bad += [True, [0.5, math.nan]]
                bad += [] if parameter.allowed == "a number" else [-math.inf]
                bad += [2.5] if "whole" in parameter.allowed else []
            for value in bad + [None] * parameter.required:
                with pytest.raises(InputError, match=rf"\b{parameter.name}\b"):
                    call(name, **{parameter.name: value})

    def test_arrays_broadcast(self, name):
        for argument, value in example(name).items():
            if takes(name, argument):
                pair = [value, value + 2 if value >= 1 else value * 0.9]
                expected = [[call(name, **{argument: item})] for item in pair]
                together = call(name, **{argument: np.array(pair)[:, None]})
                np.testing.assert_allclose(together, expected, rtol=1e-12)

    def test_edges_give_a_number_or_a_refusal(self, name):
        entry, ordinary = CATALOG[name], example(name)
        edges = {
            key: values for key, values in EDGES.items() if key in ordinary and takes(name, key)
        }
        answered = 0
        for values in itertools.product(*([ordinary[key], *more] for key, more in edges.items())):
            changes = dict(zip(edges, values, strict=True))
            if name.startswith("plan_") and sum(ordinary[k] != v for k, v in changes.items()) > 1:
                continue
            if "n" in changes:
                counts = {key for key in ordinary if ARGUMENTS[key].at_most == "n"}
                changes |= {key: np.minimum(ordinary[key], changes["n"]).tolist() for key in counts}
            try:
                value = call(name, **changes)
            except InputError:
                continue
            answered += 1
            assert not np.isnan(value).any(), changes
            if entry.side in ("upper", "lower"):
                assert np.all((value >= 0) & (value <= 1)), changes
        assert answered


@pytest.mark.parametrize("name", BOUNDS)
class TestEveryBound:
    def test_the_example_is_not_vacuous(self, name):
        assert not CATALOG[name].says_nothing(call(name), example(name))

    def test_infinite_complexity_is_vacuous(self, name):
        infinite = ["kl", "bits", "rademacher", "distance", "log_ratio", "vc_dimension"]
        for argument in filter(lambda argument: takes(name, argument), infinite):
            assert CATALOG[name].says_nothing(call(name, **{argument: math.inf}), example(name))

    def test_no_errors_and_all_errors(self, name):
        for argument in RISKS & example(name).keys():
            if takes(name, argument) and CATALOG[name].side == "upper":
                worst = 1 if example(name)[argument] < 1 else example(name)["n"]
                worst -= example(name).get("kept", 0)
                # Other evidence can keep a staged bound, or Cantelli's, below 1.
                if "first" not in argument and name != "vote_cantelli":
                    assert call(name, **{argument: worst}) == 1
                assert call(name, **{argument: 0}) > 0

    @settings(max_examples=6)
    @given(first=st.integers(1, 6), extra=st.integers(1, 6))
    def test_monotone(self, name, first, extra):
        """More rows or a larger δ tighten it. More complexity or more errors loosen it."""
        ordinary = {"grid_size": 1} | example(name)
        tighter = 1 if CATALOG[name].side == "lower" else -1
        for argument, value in ordinary.items():
            if not takes(name, argument):
                continue
            if argument in ("n", "total_rows", "delta", "draws") and name != "group_rows":
                direction = tighter
                # A lower bound falls with n at a fixed count, so the count grows too.
                scaled = ["errors"] if argument == "n" and "errors" in ordinary else []
            elif argument in LOOSENING:
                direction, scaled = -tighter, []
            elif argument in RISKS and (name, argument) != ("vote_cantelli", "risk"):
                direction, scaled = 1, []
            else:
                continue
            low, high = (
                call(name, **{key: ordinary[key] * factor for key in [argument, *scaled]})
                for factor in (first, first + extra)
            )
            if (name, argument) == ("paired_difference", "n"):
                low, high = abs(low), abs(high)
            assert np.all(direction * (high - low) >= 0), (argument, value)


@pytest.mark.parametrize(
    "name", [n for n in BOUNDS if "clip" in signature(CATALOG[n].function).parameters]
)
def test_clip_changes_only_vacuous_results(name):
    assert call(name, clip=False) == call(name)


def test_unclipped_results_show_how_vacuous_they_are():
    assert bounds.vc_agnostic(0.1, 100, 0.05, vc_dimension=50) == 1
    assert bounds.vc_agnostic(0.1, 100, 0.05, vc_dimension=50, clip=False) > 1.39


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("holdout", {"errors": 5, "n": 4}, "errors cannot exceed n"),
        ("holdout", {"delta": 1}, "delta must be above 0 and below 1"),
        ("holdout", {"errors": [1, 2], "n": [3, 4, 5]}, "do not broadcast"),
        ("per_class", {"errors": [1]}, "errors has 1, n has 2"),
        ("occam", {"prior_weight": 0.5}, "exactly one of bits, prior_weight"),
        ("vc_agnostic", {"vc_dimension": None}, "exactly one of vc_dimension, log_growth"),
        ("margin_kl", {"theta": -0.1}, "theta must be above 0"),
        ("pac_bayes_learnt_prior", {"grid_index": 0}, "grid_index must be"),
        ("pac_bayes_monte_carlo", {"sampling_delta": 0.05}, "sampling_delta"),
        ("transfer", {"surrogate_delta": 0.05}, "surrogate_delta"),
        ("maximum_discrepancy", {"n": 101}, "n must be even"),
        ("compression", {"errors": 5, "kept": 6, "n": 10}, "errors cannot exceed n less kept"),
        ("kl_discrete", {"posterior": [0.5, 0.6]}, "posterior must sum to 1"),
        ("kl_discrete", {"prior": [0.5, 0.6]}, "prior must sum"),
        ("balanced_error", {"shares": [0.1, 0.1]}, "shares must sum to 1"),
        ("pac_bayes_recursive", {"not_better": [0.9, 0.01]}, "wrong exceed not_better"),
        ("pac_bayes_chaining", {"better": [0.5, 0]}, "better is too large"),
        ("group_rows", {"size_cap": 2}, "size_cap"),
        ("vc_dimension_relu", {"widths": [3, 2]}, "widths"),
        ("adaboost_training", {"round_errors": [0.6]}, "round_errors"),
        ("boosting_training", {"theta": 0.1}, "total_weight"),
    ],
)
def test_inconsistent_arguments_are_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        call(name, **changes)
