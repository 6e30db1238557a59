"""`genbound export`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from genbound.adapters.onnx import Onnx
from genbound.certificate.certificate import Certificate
from genbound.cli.commands import Export
from genbound.cli.flags import Notation
from genbound.cli.output import Shown
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.export import checking, graph
from genbound.export.model import as_onnx, exportable
from genbound.procedures.outside.transfer import halved
from genbound.store import archive, atomic
from genbound.tables import ReadOptions
from genbound.tables.stream import Table


def export(given: Export) -> Shown:
    folder, onnx, data = given.folder, given.onnx, given.data
    if onnx.suffix.lower() != ".onnx" or onnx.is_dir():
        raise InputError(f"{onnx} is no name for the export; give a file's name that ends in .onnx")
    if onnx.exists() and not given.overwrite:
        raise InputError(f"{onnx} exists; choose another file, or replace it with --overwrite")
    result = exportable(folder)
    model, certificate = result.model, result.certificate
    graph.library("onnxruntime")
    written = Onnx(content := as_onnx(model, certificate))
    if data is None:
        rows = checking.made_up_rows(model)
    else:
        notation: dict[str, Any] = {"decimal": certificate.data.reading.get("decimal")}
        options = ReadOptions(**notation | given.of(Notation))
        table = Table(data, {}, {}, options, written.columns or ())
        rows = checking.table_rows(model, written, table)
    found = checking.compare(model, certificate, written, rows)
    atomic.write_file(onnx, content)
    inputs, outputs = written.session.get_inputs(), [o.name for o in written.session.get_outputs()]
    advice, command = _next_step(certificate, folder, onnx)
    fields = {
        "file": str(onnx),
        "bytes": len(content),
        "sha256": archive.digest(content),
        "inputs": {one.name: one.type for one in inputs},
        "outputs": outputs,
        "classes": None if written.classes is None else written.classes.tolist(),
        "check": asdict(found) | {"data": data and data.name},
        "certified": False,
        "next_command": command,
    }
    checked = "made-up rows" if data is None else f"rows of {data.name}"
    where = "" if written.classes is None else " in a probability"
    details = [
        ("Inputs", ", ".join(one.name for one in inputs)),
        ("Outputs", ", ".join(outputs)),
        *[("Abstains", f"with an empty label, below a probability of {certificate.threshold}")]
        * (certificate.threshold is not None),
        ("Checked", f"{found.answers_differ:,} answers differ on {found.rows:,} {checked}"),
        ("Checked", f"the largest difference{where} is {found.largest_difference:.2g}"),
        ("Certificate", f"It covers the original in {folder}, and not this file. {advice}"),
        ("Certificate", command),
    ]
    return Shown(headed(f"Wrote {onnx} ({len(content) / 1e6:,.2f} MB).", details), fields)


def _next_step(certificate: Certificate, folder: Path, file: Path) -> tuple[str, str]:
    """How the export gets a certificate, in words and as a command."""
    try:
        halved(certificate, None)
    except InputError:
        advice = "To certify it on fresh labelled rows, add fit's flags for measures and groups to:"
        words = ["certify", "FRESH.csv", "--target", certificate.origin.columns.target or "COL"]
        if certificate.threshold is not None:
            words += ["--threshold", str(certificate.threshold)]
        if certificate.covering is not None:
            words += ["--coverage", str(certificate.plan.coverage)]
    else:
        advice = "To carry it over with new rows, which need no labels:"
        words = ["transfer", str(folder), "NEW.csv"]
    words += ["--model", str(file)]
    words += ["--independent"] * (certificate.plan.sampling.basis == "declared")
    if (decimal := certificate.data.reading.get("decimal")) is not None:
        words += ["--decimal", decimal]
    return advice, shlex.join(["genbound", *words])
