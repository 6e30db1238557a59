"""`genbound predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import showing_progress
from genbound.core.errors import InputError

_HEADERS = ["prediction"], ["file", "prediction"]


@flags.reads_table
def predict(
    folder: flags.Folder,
    table: flags.TableOrImages,
    out: Annotated[
        Path | None, takes("FILE", "A CSV, .parquet or .jsonl. Default: print it.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace --out even if it holds no earlier predictions.")
    ] = False,
    *,
    reading: flags.Reading,
) -> None:
    """Label each row of a table, or each image, with a certified model."""
    if out is not None and not overwrite:
        _refuse_to_lose(out)
    with showing_progress(f"Labelling {table.name}"):
        import pandas as pd

        from genbound.results.folder import load_certificate
        from genbound.store.atomic import write_file
        from genbound.tables.writing import as_file

        if load_certificate(folder).origin.is_network:
            columns, warnings = _label_images(folder, table)
        else:
            columns, warnings = _label_table(folder, table, reading)
        labels = pd.DataFrame(columns)
        content = as_file(labels, out)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if out is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        write_file(out, content)
        print(f"Wrote {len(labels):,} predictions to {out}")


def _label_table(
    folder: Path, table: Path, reading: flags.Reading
) -> tuple[dict[str, Any], list[str]]:
    import pandas as pd

    from genbound.results.opening import load_result
    from genbound.tables.options import ReadOptions, Version1Options
    from genbound.tables.stream import Table

    result = load_result(folder)
    model, certified = result.model, result.certificate.data.reading
    if not hasattr(model, "encoder"):
        raise InputError(f"{folder} holds a regressor; open it in Python, with genbound.load")
    # 4.326 must not mean one number to the certificate and another here.
    notation: flags.Reading = {name: certified.get(name) for name in ("decimal", "date_order")}
    kind = Version1Options if result.certificate.plan.counts_as_version_1 else ReadOptions
    names = model.encoder.columns
    rows, is_data = Table(table, {}, {}, kind(**notation | reading), names).every_row(names)
    features = model.encoder.readable(rows[is_data])
    labels = getattr(model, "predict_as_written", model.predict)(features)
    warnings = [*rows.attrs["warnings"], *model.encoder.transform_warnings(features)]
    if (threshold := result.certificate.threshold) is not None:
        labels = _abstaining(labels, model.predict_proba(features), threshold, warnings)
    if not is_data.all():  # so that no later label moves up beside another row
        labels = pd.Series(labels, features.index, dtype=object).reindex(rows.index).to_numpy()
        warnings.append(f"left {(~is_data).sum():,} empty, for the lines that are no data")
    return {"prediction": labels}, warnings


def _abstaining(labels: Any, chances: Any, threshold: float, warnings: list[str]) -> Any:
    """The certificate covers only the answers from its threshold on."""
    labels, unsure = labels.astype(object), chances.max(axis=1) < threshold
    labels[unsure] = None
    if unsure.any():
        warnings.append(f"left {unsure.sum():,} empty, as their confidence is below {threshold:g}")
    return labels


def _label_images(folder: Path, path: Path) -> tuple[dict[str, Any], list[str]]:
    from genbound.images.read import read_images, read_npz
    from genbound.verification.loading import load

    certified = load(folder)
    if certified.certificate_.origin.kind != "images":
        return {"prediction": certified.predict(read_npz(path, labelled=False)[0])}, []
    images = read_images(path, "test", labelled=False)
    labels, warnings = certified.predict(images), list(images.warnings)
    if (threshold := certified.certificate_.threshold) is not None:
        labels = _abstaining(labels, certified._predictor.chances(images), threshold, warnings)
    if images.source is not None:
        print(f"Read {images.source}", file=sys.stderr)
    # With the folder in front, no file's name can start a formula in a spreadsheet.
    files = {} if images.names is None else {"file": [f"./{name}" for name in images.names]}
    return {**files, "prediction": labels}, warnings


def _refuse_to_lose(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a file; give --out a file name")
    from genbound.tables.writing import columns_in

    if path.stat().st_size and columns_in(path) not in _HEADERS:
        raise InputError(
            f"{path} exists and holds no earlier predictions; "
            "choose another file, or replace it with --overwrite"
        )
