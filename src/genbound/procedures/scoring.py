"""From a model's predictions to counted evidence."""

import json
from typing import Any

import numpy as np

from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess, Covering, ModelRecord
from genbound.checks.sketch import Sketch
from genbound.core.arrays import Array
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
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


def constant_guess(sample: Sample) -> ConstantGuess:
    _, first_rows, counts = np.unique(sample.labels, return_index=True, return_counts=True)
    written = sample.labels if sample.spellings is None else sample.spellings
    label = written[first_rows[counts.argmax()]]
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
    return ModelRecord(
        description, model_files(model, rows, budget, plan, seen, covering)[1], "model file"
    )
