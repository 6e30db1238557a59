"""An ordinary value for every argument name, so that any function in the catalog can be called."""

from genbound.bounds.catalog import CATALOG

NUMBERS = {
    **dict.fromkeys(["risk", "margin_risk", "first_risk", "true_risk", "mean_loss"], 0.05),
    **dict.fromkeys(["n", "first_n", "total_rows"], 100_000),
    **dict.fromkeys(["errors", "disagreements", "only_first", "only_second", "total_loss"], 400),
    **dict.fromkeys(["kl", "first_kl", "entropy", "log_ratio", "distance", "grid_index"], 3),
    **dict.fromkeys(["models", "experts", "groups", "draws", "prior_rows", "rounds"], 1000),
    **dict.fromkeys(["features", "leaves", "folds", "layers", "width", "outputs", "stages"], 5),
    **dict.fromkeys(["vc_dimension", "pseudo_dimension", "log_growth", "kept", "best_loss"], 10),
    **dict.fromkeys(["rademacher", "correlation", "discrepancy", "divergence", "noise"], 0.01),
    **dict.fromkeys(["vector_norm", "data_norm", "column_norm", "weight_norm", "path_norm"], 2),
    **dict.fromkeys(["radius", "loss_cap", "lipschitz", "total_weight", "input_norm"], 1),
    **dict.fromkeys(["surrogate_bound", "previous_bound", "target", "gap", "margin"], 0.1),
    **dict.fromkeys(["tandem_risk", "variance", "worse", "second_moment"], 0.02),
    **dict.fromkeys(["theta", "tradeoff", "discount"], 0.5),
    "better": 0.01,
    "bits": 20,
    "concentration": 200,
    "delta": 0.05,
    "disagreement": 0.06,
    "inverse_temperature": 10,
    "not_better": 0.97,
    "right_weight": 8,
    "size_cap": 200,
    "surrogate_delta": 1e-13,
    "wrong": 0.04,
    "wrong_weight": 2,
}
LISTS = {
    **{name: [0.25, 0.75] for name in ["posterior", "prior_variance", "posterior_mean", "risks"]},
    **{
        name: [0.5, 0.5]
        for name in ["prior", "posterior_variance", "prior_mean", "discount", "shares"]
    },
    **{name: [1.5, 1.2] for name in ["spectral_norms", "row_norm_sums", "frobenius_norms"]},
    **{name: [0.1, 0.3] for name in ["round_errors", "normalisers", "rademachers", "tradeoffs"]},
    **{name: [NUMBERS[name]] * 2 for name in ["errors", "n", "kl", "not_better", "wrong"]},
    "better": [0.01, 0.0],
    "counts": [900, 100],
    "differences": [0.0, 0.5],
    "levels": [0.0, 0.5],
    "log_covering": [2, 5, 9],
    "losses": [0.1, 0.0, 0.3] * 20,
    "parameter_counts": [220, 241],
    "sign_tests": [20, 2],
    "scales": [0.25, 0.1, 0.01],
    "widths": [10, 20, 1],
    "worse": [0.02, 0.01],
}
# Functions that need one of two optional arguments.
EITHER = {
    **dict.fromkeys(["occam", "weighted_union"], "bits"),
    **dict.fromkeys(["vc_agnostic", "vc_relative", "vc_realizable"], "vc_dimension"),
    "rademacher_growth": "vc_dimension",
}


def example(name):
    """Keyword arguments on which this function gives an ordinary, non-vacuous result."""
    return {
        parameter.name: (LISTS if parameter.form == "list" else NUMBERS)[parameter.name]
        for parameter in CATALOG[name].parameters
        if parameter.required or parameter.name == EITHER.get(name)
    }
