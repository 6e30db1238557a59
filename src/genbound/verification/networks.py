"""Verifying a saved network, and labelling a file with it."""

from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from genbound.certificate.certificate import Certificate
from genbound.certificate.reading import differences
from genbound.core.errors import CheckFailed, InputError
from genbound.images import Images, from_arrays, read_images
from genbound.images.read import read_npz
from genbound.nn.image_model import ImageModel, image_rows
from genbound.nn.loading import load_network, replay
from genbound.nn.rows import Rows, as_rows
from genbound.procedures.images.split import certifying_labels
from genbound.procedures.scoring import constant_guess
from genbound.results.folder import check_same_data, load_certificate


def replay_network(folder: Path, certificate: Certificate, data: Any, module: Any) -> None:
    certified = load_network(folder, certificate, module)
    model = certified._predictor
    if isinstance(model, ImageModel):
        images = _images_again(certificate, data)
        rows = image_rows(images, model.shape, model.classes)
    else:
        rows = _rows_again(certificate, data)
    check_same_data(certificate, len(rows), rows.digest())
    replay(certified, rows)
    if isinstance(model, ImageModel):
        _check_constant_guess(certificate, images)


def _rows_again(certificate: Certificate, data: Any) -> Rows:
    if not isinstance(data, str | PathLike):
        return as_rows(data)
    X, y = read_npz(Path(data), labelled=True)
    rows = as_rows((X, y))
    # An array of doubles was rounded on the way in, and a tensor of them was not.
    if X.dtype == float and rows.digest() != certificate.data.sha256:
        return Rows(rows.X.double().new_tensor(X), rows.y)
    return rows


def _images_again(certificate: Certificate, data: Any) -> Images:
    if not isinstance(data, str | PathLike):
        if not isinstance(data, tuple) or len(data) != 2 or data[1] is None:
            raise InputError("give the path of the images, or (X, y)")
        return from_arrays(*data)
    path, source = Path(data), certificate.data.reading.get("images")
    if isinstance(source, str) and (path / Path(source).name).is_file():
        path /= Path(source).name
    return read_images(path)


def _check_constant_guess(certificate: Certificate, images: Images) -> None:
    if (given := certificate.constant_guess) is not None:
        name = "the constant guess's error"
        found = constant_guess(certifying_labels(images, certificate.rows))
        if wrong := differences({name: given.error}, {name: found.error}):
            raise CheckFailed(f"the counts are false: {wrong[0]}")


def label_file(folder: Path, path: Path) -> tuple[NDArray[Any], Images | None]:
    """A saved network's labels for the rows at `path`, with the images if they are images."""
    certified = load_network(folder, load_certificate(folder), None)
    if not isinstance(certified._predictor, ImageModel):
        return certified.predict(read_npz(path, labelled=False)[0]), None
    images = read_images(path, "test", labelled=False)
    return certified.predict(images), images
