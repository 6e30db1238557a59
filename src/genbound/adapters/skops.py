"""skops files, opened with a closed list of types."""

import io
import json
from typing import Any
from zipfile import ZipFile

from sklearn import metrics

from genbound.core.errors import InputError, require

# What common models hold beyond the types that skops trusts by itself. None of these imports,
# evaluates or opens anything, so `partial` has nothing harmful to call.
_ALLOWED_BY_MODULE = {
    "catboost.core": "CatBoostClassifier CatBoostRegressor",
    "collections": "OrderedDict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "numpy": "dtype mean ravel",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "sklearn._loss.loss": "HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector _RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel Matern Product RBF Sum WhiteKernel",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64",
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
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
# What only a search's fitting reads is left out. Restoring a SciPy distribution runs saved code.
_FOR_FITTING = ("scipy.stats.", "sklearn.model_selection._split")
_METRICS = tuple(f"sklearn.metrics._{name}" for name in ("classification", "ranking", "regression"))
_NONE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null"}


def read(content: bytes) -> Any:
    skops = require("skops.io", "a skops file", "skops")
    content = _for_predicting(content)
    public = (vars(metrics)[name] for name in metrics.__all__)
    scores = [
        f"{f.__module__}.{f.__name__}" for f in public if getattr(f, "__module__", 0) in _METRICS
    ]
    if others := sorted(set(skops.get_untrusted_types(data=content)) - {*_ALLOWED, *scores}):
        raise InputError(
            f"the skops file holds {others[0]}, which genbound does not know to be harmless; "
            "if you trust it, load it in Python and call genbound.certify"
        )
    return skops.loads(content, trusted=_ALLOWED + scores)


def _for_predicting(content: bytes) -> bytes:
    def pruned(node: dict[str, Any]) -> dict[str, Any]:
        return _NONE if str(node.get("__module__")).startswith(_FOR_FITTING) else node

    with ZipFile(io.BytesIO(content)) as whole, ZipFile(kept := io.BytesIO(), "w") as copy:
        for name in whole.namelist():
            part = whole.read(name)
            is_schema = name == "schema.json"
            copy.writestr(
                name, json.dumps(json.loads(part, object_hook=pruned)) if is_schema else part
            )
    return kept.getvalue()
