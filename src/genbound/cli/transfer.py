"""`genbound transfer`."""

from pathlib import Path
from typing import Annotated

from genbound.cli import flags
from genbound.cli.flags import takes
from genbound.cli.output import print_result, showing_progress, table_line, verify_command
from genbound.core.errors import InputError


@flags.reads_labelled_table
@flags.gates_independent_rows
def transfer(
    folder: flags.Folder,
    table: flags.Table,
    prediction: Annotated[str | None, takes("COL", "The new model's predictions.")] = None,
    model: Annotated[Path | None, takes("FILE", "The new model's file.")] = None,
    original: Annotated[str | None, takes("COL", "The certified model's predictions.")] = None,
    original_model: Annotated[
        Path | None, takes("FILE", "The certified model, if DIR lacks it.")
    ] = None,
    delta: Annotated[float | None, takes("D", "In all. Default: the certificate's.")] = None,
    out: flags.Keep = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
    drop: flags.Drop = None,
    classes: flags.Classes = None,
    allow_pickle: flags.AllowPickle = False,
    *,
    choices: flags.Choices,
    reading: flags.Reading,
) -> None:
    """Carry the certificate in DIR over to a changed model, using unlabelled rows."""
    if (prediction is None) == (model is None):
        raise InputError("name the new model once: --prediction COL or --model FILE")
    with showing_progress(f"Reading {table.name}"):
        from genbound.certificate.records import Roles
        from genbound.procedures.outside.transfer import halved
        from genbound.procedures.outside.transfer_files import transfer_files
        from genbound.results.folder import MODEL_FILE, check_destination, load_certificate
        from genbound.results.result import Result
        from genbound.tables import ReadOptions

        read_options = ReadOptions(**reading)
        plan = flags.plan_from(choices, read_options)
        certified = halved(load_certificate(folder), delta)
        if original is None and original_model is None and (folder / MODEL_FILE).is_file():
            original_model = folder
        if (original is None) == (original_model is None):
            raise InputError(
                "name the certified model once: --original COL or --original-model FILE"
            )
        check_destination(out, [folder, table, model, original_model], overwrite=overwrite)
        certificate = transfer_files(
            certified,
            table,
            Roles(
                predictions=() if prediction is None else (prediction,),
                baseline=() if original is None else (original,),
                drop=tuple(drop or ()),
                classes=flags.class_names(classes),
            ),
            read_options,
            plan,
            model=model,
            original_model=original_model,
            allow_pickle=allow_pickle,
        )
        if out is not None:
            Result(None, certificate).save(out, overwrite=overwrite)
    again = {"--model": [model], "--baseline-model": [original_model]}
    check = verify_command(out, table, again, allow_pickle=allow_pickle)
    read = table_line(certificate, certificate.n_rows)
    print_result(certificate, read, certificate.n_rows, out, check, as_json=json)
