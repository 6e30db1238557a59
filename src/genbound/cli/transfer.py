"""`genbound transfer`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from genbound.cli import options
from genbound.cli.output import print_sign_off, showing_progress, verify_command
from genbound.cli.reading import Reading, reads_labelled_table
from genbound.core.errors import InputError


@reads_labelled_table
def transfer(
    folder: options.Folder,
    table: options.Table,
    prediction: Annotated[
        str | None, Option("--prediction", metavar="COL", help="The new model's predictions.")
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="FILE", help="The new model's file.")
    ] = None,
    original: Annotated[
        str | None, Option("--original", metavar="COL", help="The certified model's predictions.")
    ] = None,
    original_model: Annotated[
        Path | None,
        Option("--original-model", metavar="FILE", help="The certified model, if DIR lacks it."),
    ] = None,
    max_error: options.MaxError = None,
    delta: Annotated[
        float | None, Option("--delta", metavar="D", help="In all. Default: the certificate's.")
    ] = None,
    out: options.Keep = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    drop: options.Drop = None,
    classes: options.Classes = None,
    allow_pickle: options.AllowPickle = False,
    *,
    reading: Reading,
) -> None:
    """Carry the certificate in DIR over to a changed model, using unlabelled rows."""
    if (prediction is None) == (model is None):
        raise InputError("name the new model once: --prediction COL or --model FILE")
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.plan import Plan
        from genbound.procedures.outside.files import Columns
        from genbound.procedures.outside.saving import check_out, save_certificate
        from genbound.procedures.outside.transfer import halved
        from genbound.procedures.outside.transfer_files import transfer_files
        from genbound.results.folder import MODEL_FILE, load_certificate
        from genbound.tables import ReadOptions

        max_error = Plan(max_error=max_error).max_error
        certified = halved(load_certificate(folder), delta)
        if original is None and original_model is None and (folder / MODEL_FILE).is_file():
            original_model = folder
        if (original is None) == (original_model is None):
            raise InputError(
                "name the certified model once: --original COL or --original-model FILE"
            )
        check_out(out, [folder, table, model, original_model], overwrite=overwrite)
        certificate = transfer_files(
            certified,
            table,
            Columns(
                predictions=[] if prediction is None else [prediction],
                baseline=original,
                drop=drop or [],
                classes=options.class_names(classes),
            ),
            ReadOptions(**reading),
            model=model,
            original_model=original_model,
            allow_pickle=allow_pickle,
        )
        if max_error is not None:  # for the report, which judges it again
            saved = certificate.data.reading
            saved = {**saved, "certify": {**saved["certify"], "max_error": max_error}}
            certificate = replace(certificate, data=replace(certificate.data, reading=saved))
        if out is not None:
            save_certificate(certificate, out, overwrite=overwrite)
    again = {"--model": [model], "--baseline-model": [original_model]}
    check = verify_command(out, table, again, allow_pickle=allow_pickle)
    print_sign_off(certificate, certificate.n_rows, max_error, out, check, as_json=json)
