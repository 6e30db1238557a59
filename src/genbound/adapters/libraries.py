"""Which adapter reads which model, and which file."""

import hashlib
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import joblib

from genbound.adapters import catboost, hugging_face, lightgbm, onnx, pytorch, skops, xgboost
from genbound.adapters.base import Adapter, Function
from genbound.adapters.scikit_learn import Estimator
from genbound.core.errors import InputError, refusing

# A model is known by the package and name of a class that it inherits from, so that recognising
# it imports nothing.
_ADAPTERS: dict[tuple[str, str], Callable[[Any], Adapter]] = {
    ("catboost", "CatBoost"): catboost.CatBoost,
    ("lightgbm", "Booster"): lightgbm.LightGBM,
    ("lightgbm", "LGBMModel"): lightgbm.LightGBM,
    ("torch", "Module"): pytorch.Module,
    ("transformers", "Pipeline"): hugging_face.Pipeline,
    ("xgboost", "Booster"): xgboost.XGBoost,
    ("xgboost", "XGBModel"): xgboost.XGBoost,
}
_PICKLE_SUFFIXES = {".joblib", ".pickle", ".pkl"}
_WEIGHT_SUFFIXES = {".ckpt", ".pt", ".pth", ".safetensors"}


def adapt(model: Any) -> Adapter:
    """The adapter for a trained model in memory."""
    if isinstance(model, Adapter):
        return model
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; give a fitted instance of it")
    if (adapter := _library_adapter(model)) is not None:
        return adapter
    if hasattr(model, "predict"):
        return Estimator(model, _part_adapter)
    if callable(model):
        return Function(model)
    raise InputError(f"a {type(model).__name__} is no model; give an estimator or a function")


def _library_adapter(model: Any) -> Adapter | None:
    for kind in type(model).__mro__:
        if adapter := _ADAPTERS.get((kind.__module__.partition(".")[0], kind.__name__)):
            return adapter(model)
    return None


def _part_adapter(part: Any) -> Adapter | None:
    """A part that could not be certified alone may still serve in a pipeline."""
    with suppress(InputError):
        return _library_adapter(part)
    return None


def load_model(
    path: str | PathLike[str], *, allow_pickle: bool = False, classes: Sequence[Any] | None = None
) -> Adapter:
    """The adapter for a model's file. `classes` names the classes of a model that numbers them."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file; name a saved model")
    content = path.read_bytes()
    kind, read = _format_of(path, content)
    if read is _unpickle and not allow_pickle:
        raise InputError(
            f"{path.name} is a pickle, which can run any code when it is opened; "
            "save the model with skops, or add --allow-pickle if you trust the file"
        )
    remedy = "save it again, whole and as one file"
    with refusing(f"{path.name} cannot be read as {kind}", remedy, Exception):
        try:
            adapter = read(content)
        except ModuleNotFoundError as error:
            raise InputError(
                f"{path.name} needs the module {error.name}; install the package that has it"
            ) from error
    adapter.description += f" in {path.name}"
    adapter.sha256, adapter.from_file = hashlib.sha256(content).hexdigest(), True
    if classes is not None:
        adapter.name_classes(classes)
    return adapter


def _format_of(path: Path, content: bytes) -> tuple[str, Callable[[bytes], Adapter]]:
    suffixes, start = {suffix.lower() for suffix in path.suffixes}, content[:100].lstrip()
    if path.suffix.lower() in _WEIGHT_SUFFIXES:
        raise InputError(
            f"{path.name} needs its module's code; export the module to ONNX, "
            "or pass it to genbound.certify in Python"
        )
    if ".onnx" in suffixes:
        return "ONNX", onnx.Onnx
    if start.startswith(b"PK") and b"schema.json" in content:
        return "a skops file", lambda content: adapt(skops.read(content))
    if start.startswith(b"{") and b"learner" in start:
        return "an XGBoost model", xgboost.read
    if start.startswith(b"CBM1") or (start.startswith(b"{") and b'"features_info"' in content):
        return "a CatBoost model", catboost.read
    if start.startswith((b"tree\n", b"tree\r\n")):
        return "a LightGBM model", lightgbm.read
    if start.startswith(b"\x80") or suffixes & _PICKLE_SUFFIXES:
        return "a pickle", _unpickle
    raise InputError(
        f"{path.name} is no model file that genbound knows; save the model with skops, as .onnx, "
        "or with the save_model of XGBoost, LightGBM or CatBoost"
    )


def _unpickle(content: bytes) -> Adapter:
    return adapt(joblib.load(io.BytesIO(content)))
