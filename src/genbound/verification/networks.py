"""Verifying a saved network."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.core.errors import InputError
from genbound.images import Images, from_arrays, read_images
from genbound.images.read import read_npz
from genbound.nn.image_model import ImageModel, image_rows
from genbound.nn.loading import load_network
from genbound.nn.rows import Rows, as_rows
from genbound.nn.subspace.model import SubspaceNetwork
from genbound.procedures.images.fitting import distinct_images, evaluate_images, guess_for
from genbound.verification.replay import Replay


def replay_network(folder: Path, replay: Replay) -> None:
    certificate, plan = replay.certificate, replay.certificate.plan
    model = load_network(folder, certificate, replay.model)._predictor
    if not isinstance(model, ImageModel):
        read: Callable[[Any], Rows] = as_rows
        if isinstance(model, SubspaceNetwork):
            model.loss = replace(model.loss, function=replay.beside.get("loss"))
            read = model.loss.rows
        every = _rows_again(certificate, replay.data, read)
        replay.check_data(len(every), every.digest())
        wrong = model.replay(certificate, rows := every.drawn(plan.sampling))
        guess = None if wrong else model.constant_guess(rows.split(certificate.rows)[1])
        replay.check_counts(wrong, guess)
        return
    images = distinct_images(given := _images_again(replay), plan.sampling, check=False)[1]
    rows = image_rows(images, model.shape, model.classes)
    replay.check_data(len(given), rows.digest())
    if plan.is_plain:
        replay.check_counts(model.replay(certificate, rows), guess_for(images, certificate.rows))
    else:
        found = evaluate_images(model, images, rows, certificate.rows, plan)[0]
        about: dict[str, Any] = {"rows": certificate.rows, "model": certificate.model}
        replay.check_same(found.certificate(randomized=False, **about))


def _rows_again(certificate: Certificate, data: Any, read: Callable[[Any], Rows]) -> Rows:
    if not isinstance(data, str | PathLike):
        return read(data)
    X, y = read_npz(Path(data), labelled=True)
    rows = read((X, y))
    # An array of doubles was rounded on the way in, and a tensor of them was not.
    if X.dtype == float and rows.digest() != certificate.data.sha256:
        return replace(rows, X=rows.X.double().new_tensor(X))
    return rows


def _images_again(replay: Replay) -> Images:
    if not isinstance(replay.data, str | PathLike):
        X, y = replay.pair(remedy := "give the path of the images, or (X, y)")
        if y is None:
            raise InputError(remedy)
        return from_arrays(X, y)
    path, source = replay.path, replay.certificate.data.reading.get("images")
    if isinstance(source, str) and (path / Path(source).name).is_file():
        path /= Path(source).name
    return read_images(path)
