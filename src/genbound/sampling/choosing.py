"""Which sampling a table gets: the one that the user names, or else the cautious reading."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.checks.after_scoring import dependence_in_losses
from genbound.checks.before_training import find_dependence
from genbound.checks.candidates import FEWEST_ROWS, Dependence
from genbound.checks.similar_texts import repeating_texts
from genbound.core.arrays import Rows
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas
from genbound.sampling import designs
from genbound.tables.batch import Batch
from genbound.tables.cells import is_prose, split_cells
from genbound.tables.digest import dense_if_small, split_seed
from genbound.tables.wording import listed_texts


def named(
    group: str | None = None, time: str | None = None, independent: Any = False
) -> designs.AnySampling:
    """If the user says nothing, the basis is "assumed", and a check should follow."""
    if independent and (group is not None or time is not None):
        raise InputError("--independent denies what --group and --time say; leave one side out")
    if time is not None:
        return designs.Ordered(column=time, groups=group, basis="named")
    if group is not None:
        return designs.Grouped(column=group, basis="named")
    return designs.Independent(basis="declared" if independent else "assumed")


def _from_check(found: Dependence | None, n_rows: int) -> designs.AnySampling:
    if found is None:
        return designs.Independent(basis="checked" if n_rows >= FEWEST_ROWS else "assumed")
    why: dict[str, Any] = {"basis": "found", "evidence": found.evidence}
    if found.kind == "copies":
        return designs.Copies(**why)
    if found.run_length is not None:
        return designs.Runs(length=found.run_length, **why)
    time, groups = (found.column, None) if found.kind == "time" else (found.time, found.column)
    if time is not None:
        return designs.Ordered(column=time, finer=found.finer, groups=groups, **why)
    return designs.Grouped(column=str(groups), **why)


def before_training(
    sampling: designs.AnySampling,
    columns: designs.Columns,
    target: Any,
    *,
    numeric: bool = False,
    strata: Rows | None = None,
) -> designs.AnySampling:
    """What the user said or, failing that, what the rows show."""
    if sampling.basis != "assumed" or columns.features.empty:
        return sampling
    if strata is not None:
        # A stratum's rows are alike and often lie together, so only within one is a run telling.
        parts = [np.random.RandomState(0).permutation(len(strata))]
        sizes = np.bincount(strata)
        large = [one for one in np.argsort(-sizes) if sizes[one] >= FEWEST_ROWS]
        parts += [np.flatnonzero(strata == one) for one in large]
        whole, *each = (
            partial(before_training, sampling, columns.take(rows), target[rows], numeric=numeric)
            for rows in parts
        )
        if (mixed := whole()).group is not None:
            return mixed
        return next((own for check in each if isinstance(own := check(), designs.Runs)), mixed)
    found = find_dependence(columns.features, np.asarray(target), columns.others, numeric=numeric)
    is_by_text = found is None or found.kind == "copies"
    if found and found.column is not None:
        is_by_text = is_prose(split_cells(columns[found.column]))
    if is_by_text and len(target) >= FEWEST_ROWS and (texts := repeating_texts(columns.features)):
        evidence = f"texts in {listed_texts(texts)} nearly repeat each other"
        return designs.Copies(basis="found", evidence=evidence, texts=texts)
    return _from_check(found, len(target))


def after_scoring(
    sampling: designs.AnySampling,
    columns: Any,
    losses: Any,
    truth: Any,
    features: Sequence[str] = (),
) -> designs.AnySampling:
    """The same for rows that train nothing. `features` names the columns that the model takes."""
    if sampling.basis != "assumed":
        return sampling
    found = dependence_in_losses(as_table(columns), losses, features, truth=truth)
    return _from_check(found, len(losses))


def require_independent(X: Any, y: Any, independent: Any, what: str) -> designs.AnySampling:
    """For a theorem that needs every row to be a draw of its own."""
    sampling = before_training(named(independent=independent), designs.Columns(as_table(X)), y)
    if sampling.group is not None:
        raise sampling.refusal(f"{what} needs independent rows", "certify on a hold-out instead")
    return sampling


def independent_draws(sampling: designs.AnySampling, X: Any, y: Any) -> Rows:
    """The positions of one random row of each draw in an array."""
    rows = sampling.marked(Batch({}, range(len(y))), designs.Columns(as_table(X)))
    return sampling.one_of_each(rows, split_seed(0, X, y), exact=True)


def as_table(X: Any) -> pd.DataFrame:
    """Rows in any form as columns that the checks can read. Without any, it is empty."""
    if isinstance(X := as_pandas(X), pd.DataFrame | pd.Series):
        return pd.DataFrame(X)
    try:
        array = np.asarray(X.detach().cpu() if hasattr(X, "detach") else dense_if_small(X))
    except (TypeError, ValueError):
        return pd.DataFrame()
    if array.ndim > 2 and array.dtype != object:
        # Images are too fine to repeat by chance, so a fingerprint of each says all.
        prints = b"".join(hashlib.sha256(row.tobytes()).digest()[:12] for row in array)
        array = (np.frombuffer(prints, "<u2").reshape(-1, 6) + 0.5) / 2**16
    return pd.DataFrame(array, copy=False) if array.ndim in (1, 2) else pd.DataFrame()
