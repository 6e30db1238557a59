"""`genbound fit` on images."""

from pathlib import Path

from genbound.cli.output import print_fit, showing_progress


def fit_images(
    path: Path,
    *,
    holdout: bool,
    backbone: str | None,
    effort: str,
    delta: float,
    seed: int,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    with showing_progress(f"Reading {path.name}"):
        from genbound.nn.certified import result_files
        from genbound.procedures.images.fitting import ImageTraining, labelled_images
        from genbound.results.folder import check_destination, save_files

        training = ImageTraining(delta, seed, holdout, effort, backbone)
        check_destination(out, overwrite=overwrite)
        images, file = labelled_images(path, None)
        try:
            certified, kept = training.run(images, file, Path() if out is None else out.parent)
        except BaseException as stop:
            stop.add_note("the same command goes on from the last checkpoint")
            raise
        folder = save_files(result_files(certified), out, overwrite=overwrite)
        kept.discard()
    read = f"{len(images):,} from {images.source or file}"
    print_fit(certified.certificate_, ("Images", read), len(images), path, folder, as_json=as_json)
