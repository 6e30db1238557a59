"""From a model's predictions to counted evidence."""

import json
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess, Covering, ModelRecord
from genbound.checks.sketch import Sketch
from genbound.core.arrays import Array
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
from genbound.learners.table_model import commonest_spellings
from genbound.results.result import model_files
from genbound.sampling.choosing import as_table
from genbound.store.archive import digest
from genbound.tables.digest import row_hashes


def predict_labels(model: Any, sample: Sample) -> Array:
    predictions = np.asarray(model.predict(sample.features))
    # Some libraries return a column, which would broadcast against the labels.
    if predictions.shape not in ((len(sample),), (len(sample), 1)):
        raise InputError(
            f"the model gave predictions of shape {predictions.shape} for {len(sample)} rows; "
            "it must give one label for each row"
        )
    return predictions.ravel()


def error_count(predictions: Array, sample: Sample) -> dict[str, int]:
    return {"errors": int(np.count_nonzero(predictions != sample.labels)), "n": len(sample)}


def written_labels(sample: Sample) -> Array:
    return sample.labels if sample.spellings is None else sample.spellings


def class_names(sample: Sample) -> dict[Any, str]:
    """One text for each class, even for one that is blank or differs only in its spaces."""
    codes, classes = pd.factorize(sample.labels)
    written = [text.strip() for text in commonest_spellings(sample, codes) or ()]
    texts = written or list(map(str, classes))
    shown = (text if text == text.strip() != "" else repr(text) for text in texts)
    return dict(zip(classes.tolist(), shown, strict=True))


def class_sizes(sample: Sample) -> Array:
    return np.bincount(pd.factorize(sample.labels, use_na_sentinel=False)[0])


def constant_guess(sample: Sample) -> ConstantGuess:
    _, first_rows, counts = np.unique(sample.labels, return_index=True, return_counts=True)
    label = written_labels(sample)[first_rows[counts.argmax()]]
    return ConstantGuess(str(label), (len(sample) - int(counts.max())) / len(sample))


def predictions_digest(predictions: Array) -> str:
    return digest(json.dumps(predictions.tolist(), default=str).encode())


def hashes_for(model: Any, X: Any) -> Array:
    """Each row's hash as `model` sees it, so that no spelling or ignored column matters."""
    return row_hashes(model.encoder.identities(X) if hasattr(model, "encoder") else as_table(X))


def sketch_of(model: Any, training: Sample) -> Sketch | None:
    hashes = hashes_for(model, training.features)
    return Sketch.of(hashes, training.owners) if len(hashes) else None


def model_record(
    model: Any,
    rows: Provenance,
    budget: Budget,
    plan: Plan,
    predictions: Any = None,
    seen: Sketch | None = None,
    covering: Covering | None = None,
) -> ModelRecord:
    """Name a model by its file or, if we cannot save it, by its `predictions` for the rows."""
    description = getattr(model, "describe", lambda: f"the fitted {type(model).__name__}")()
    if predictions is not None:
        return ModelRecord(description, predictions_digest(predictions), "predictions")
    sha256 = model_files(model, rows, budget, plan, seen, covering)[1]
    return ModelRecord(description, sha256, "model file")
