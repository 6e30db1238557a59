"""skops files, opened with a closed list of types."""

from typing import Any

from genbound.core.errors import InputError, require

# What common models hold beyond the types that skops trusts by itself. None of these imports,
# evaluates or opens anything, so `partial` has nothing harmful to call.
_ALLOWED_BY_MODULE = {
    "collections": "OrderedDict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector _RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score f1_score log_loss",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold KFold StratifiedKFold",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor",
}
_ALLOWED = sorted(
    f"{module}.{name}" for module, names in _ALLOWED_BY_MODULE.items() for name in names.split()
)


def read(content: bytes) -> Any:
    skops = require("skops.io", "a skops file", "skops")
    if others := sorted(set(skops.get_untrusted_types(data=content)) - set(_ALLOWED)):
        raise InputError(
            f"the skops file holds {others[0]}, which genbound does not know to be harmless; "
            "if you trust it, load it in Python and call genbound.certify"
        )
    return skops.loads(content, trusted=_ALLOWED)
