"""What can be exported, and the graph from a model's inputs to its certified answers."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from genbound.adapters.inputs import cell_text
from genbound.certificate.certificate import Certificate
from genbound.core.errors import InputError
from genbound.export.blend import logits
from genbound.export.graph import Graph
from genbound.learners.blend import regressor
from genbound.learners.blend.estimator import Blend
from genbound.learners.blend.kernels import KernelMachine
from genbound.learners.blend.model import LEAST_MISS, MOST_MISS, SPREAD_POWER, Blended, Regression
from genbound.learners.table_model import TableModel, TableRegressor
from genbound.measures import coverage
from genbound.results.folder import load_certificate
from genbound.results.opening import load_result
from genbound.results.result import Result
from genbound.tables.cells import standard_cell
from genbound.tables.encoder import LARGEST, TableEncoder
from genbound.tables.wording import listed_texts

Model = TableModel | TableRegressor
_INSTEAD = "or use `genbound predict`"


def exportable(folder: Path) -> Result:
    if (certificate := load_certificate(folder)).origin.is_network:
        raise InputError(
            f"{folder} holds a network, which cannot be exported; use `genbound predict`"
        )
    if certificate.model.hashed != "model file" or certificate.origin.is_outside:
        raise InputError(
            f"{folder} holds a certificate and no model; name a folder that `genbound fit` wrote"
        )
    model = (result := load_result(folder)).model
    if not isinstance(getattr(model, "learner", None), Blend | regressor.BlendRegressor):
        raise InputError(
            f"only the default learner can be exported, and {folder} holds {model.describe()}; "
            f"fit again without --learner and --no-holdout, {_INSTEAD}"
        )
    kinds = zip(model.encoder.columns, model.encoder.to_state()["kinds"], strict=True)
    dates = [name for name, kind in kinds if kind == "date"]
    for what, names in (("free text", model.encoder.prose), ("dates", dates)):
        if names:
            raise InputError(
                f"the model reads {what} in {listed_texts(names)}, which cannot be exported; "
                f"fit again with --drop for each such column, {_INSTEAD}"
            )
    for part in (part for blend in blends(model) for part in blend.parts):
        if isinstance(part.member, KernelMachine):
            raise InputError(
                f"the model's {part.name} holds training rows, and cannot be exported; "
                f"fit again without --keep-rows, {_INSTEAD}"
            )
    if not (used := used_columns(model.encoder)) or "" in used:
        raise InputError("an export needs named columns that the model uses; fit again with some")
    return result


def blends(model: Model) -> list[Blended]:
    own = model.learner.model_
    return [own] if isinstance(model, TableModel) else [own.mean, *own.miss]


def as_onnx(model: Model, certificate: Certificate) -> bytes:
    g, classes = Graph(model.encoder.columns), None
    X = _encoded(g, model.encoder)
    if isinstance(model, TableModel):
        classes = list(map(cell_text, model.written_classes))
        _classify(g, model, classes, certificate, X)
    else:
        _regress(g, model.learner.model_, certificate, X)
    return g.content({"classes": classes, "original_sha256": certificate.model.sha256})


def _classify(g: Graph, model: TableModel, names: list[str], claim: Certificate, X: str) -> None:
    scores = logits(g, model.learner.model_, X)
    chances = g("Softmax", scores)
    top = g("ReduceMax", chances, axes=[1])
    if model.cutoff is not None:
        positive, least = model.cutoff
        is_positive = g("GreaterOrEqual", g.columns(chances, positive), np.float64(least))
        codes = g("Where", is_positive, positive, 1 - positive)
    else:
        if model.gains is not None:
            scores = g("MatMul", g.cast(chances, np.float32), model.gains.astype(np.float32))
        codes = g("ArgMax", scores, axis=1, keepdims=0)
    if claim.threshold is not None:
        is_unsure = g("Less", g.columns(top, 0), np.float64(claim.threshold))
        codes = g("Where", is_unsure, len(names), codes)
    g.output("label", g("Gather", np.array([*names, ""], object), codes), object)
    g.output("probabilities", chances, np.float64, len(names))
    if claim.covering is not None:
        least_in = g("Min", top, np.float64(claim.covering.reach))  # the likeliest is always in
        g.output("set", g("GreaterOrEqual", chances, least_in), np.bool_, len(names))


def _regress(g: Graph, model: Regression, claim: Certificate, X: str) -> None:
    scale, scores = model.scale, logits(g, model.mean, X)
    numbers = g(
        "Add", g("Mul", g("Clip", scores, scale.least, scale.most), scale.unit), scale.centre
    )
    slopes = g("Identity", 1.0)  # as a multiple of the usual one
    if scale.bend:  # the runtime has no sinh in double precision
        up, down = g("Exp", numbers), g("Exp", g("Neg", numbers))
        numbers = g("Mul", g("Sub", up, down), scale.bend / 2)
        usual = scale.outward(np.zeros(1))[1]
        slopes = g("Mul", g("Add", up, down), scale.bend * scale.unit / 2 / usual)
    g.output("prediction", g.columns(numbers, 0), np.float64)
    if claim.covering is None:
        return
    for blend in model.miss:
        misses = g("Add", logits(g, blend, g("Concat", X, scores, axis=1)), 1.0)
        slopes = g("Mul", slopes, g("Clip", misses, LEAST_MISS, MOST_MISS))
    half = g("Mul", g("Pow", slopes, SPREAD_POWER), np.float64(claim.covering.reach))
    half = g("Add", half, g("Mul", g("Add", half, g("Abs", numbers)), coverage._OUTWARD))
    g.output("lower", g.columns(g("Sub", numbers, half), 0), np.float64)
    g.output("upper", g.columns(g("Add", numbers, half), 0), np.float64)


def used_columns(encoder: TableEncoder) -> list[str]:
    ignored = set(encoder.ignored)
    return [name for name in encoder.columns if name not in ignored]


def spellings(encoder: TableEncoder) -> dict[str, dict[str, int]]:
    """For each column of categories, the code of each text that the export knows.

    ONNX cannot trim a text, fold its case or read a number in it, so the usual forms are listed.
    """
    found = {}
    for name, known in zip(encoder.columns, encoder.to_state()["categories"], strict=True):
        if known:
            texts = sorted({text for category in known for text in _forms(category)})
            alone = {"columns": [name], "kinds": ["category"], "categories": [known]}
            codes = TableEncoder.from_state(alone).transform(pd.DataFrame({name: texts}))[:, 0]
            found[name] = {t: int(code) for t, code in zip(texts, codes, strict=True) if code >= 0}
    return found


def _forms(category: str) -> list[str]:
    words = [category]
    if isinstance(number := standard_cell(category), float) and number.is_integer():
        words += [f"{int(number):0{width}}" for width in range(1, 6)]
        words += {0.0: ["false"], 1.0: ["true"]}.get(number, [])
    cases: tuple[Callable[[str], str], ...] = str, str.lower, str.upper, str.title, str.capitalize
    return [
        pad.format(case(word)) for word, case, pad in product(words, cases, ("{}", " {}", "{} "))
    ]


def _encoded(g: Graph, encoder: TableEncoder) -> str:
    """The graph's inputs, encoded as `TableEncoder` does it."""
    used, texts, columns = used_columns(encoder), spellings(encoder), []
    for name in used:
        if name in texts:
            keys, codes = list(texts[name]), list(map(float, texts[name].values()))
            table = {"keys_strings": keys, "values_floats": codes, "default_float": np.nan}
            columns.append(g.cast(g("LabelEncoder", g.input(name, object), **table), np.float64))
        else:
            columns.append(g.input(name, np.float64))
    # An ignored column has no input, so it borrows the first and is blanked.
    position = pd.Index(used).get_indexer(encoder.columns)
    X = g.columns(g("Concat", *columns, axis=1), position.clip(0))
    is_gap = g("Or", g("IsNaN", X), position < 0)
    return g("Where", is_gap, np.nan, g("Clip", X, -LARGEST, LARGEST))
