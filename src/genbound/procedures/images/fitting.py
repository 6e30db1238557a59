"""From labelled images to a certified network."""

from dataclasses import astuple, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from genbound import __version__
from genbound.certificate.records import DataRecord
from genbound.core.budget import Budget, check_delta
from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.core.provenance import check_seed
from genbound.core.sample import Sample
from genbound.images import Images, from_arrays, read_images
from genbound.images.checks import check_labelled, image_warnings
from genbound.nn.certified import ROWS_FOR_MARGINS, CertifiedNetwork, issue, margin_curve
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.convnet.model import ConvNet
from genbound.nn.convnet.training import train_convnet
from genbound.nn.head.learner import fit_head
from genbound.nn.image_model import (
    LONGEST_SIDE,
    LONGEST_SIDE_FOR_A_BACKBONE,
    ImageModel,
    image_rows,
    single_precision,
)
from genbound.nn.predictor import Predictor
from genbound.nn.rows import Rows
from genbound.procedures.images import split as image_split
from genbound.procedures.images.split import ImageSplit
from genbound.procedures.measuring import errors_by_class
from genbound.procedures.scoring import constant_guess
from genbound.procedures.training import check_effort
from genbound.report.diagnostics import Diagnostics
from genbound.store.archive import digest

_SHARE = "error"


def labelled_images(X: Any, y: Any) -> tuple[Images, str | None]:
    """The images, and the name of the file or folder that held them."""
    if isinstance(X, str | PathLike) != (y is None):
        raise InputError("give an array of images with their labels, or a path alone")
    return (
        (read_images(Path(X)), Path(X).resolve().name) if y is None else (from_arrays(X, y), None)
    )


@dataclass(frozen=True)
class ImageTraining:
    """Checked on construction, so that a bad setting is refused before the images are read."""

    delta: float
    seed: int
    holdout: bool
    effort: str
    backbone: str | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", check_delta(self.delta))
        object.__setattr__(self, "seed", check_seed(self.seed))
        check_effort(self.effort)
        if self.backbone is not None and not self.backbone.strip():
            raise InputError("the backbone's name is empty; name one, or leave the option out")

    @single_precision()
    def run(
        self, images: Images, file: str | None, resume_in: Path | None
    ) -> tuple[CertifiedNetwork, Checkpoints]:
        """Also returns the work in progress, to discard once the result is safe."""
        check_labelled(images)
        longest = LONGEST_SIDE if self.backbone is None else LONGEST_SIDE_FOR_A_BACKBONE
        settle = image_split.with_holdout if self.holdout else image_split.without_holdout
        split = settle(images, longest, self.seed)
        budget = Budget(self.delta, ((_SHARE, split.share),))
        data = image_rows(images, split.shape, split.classes)
        record = DataRecord(data.digest(), file, {"images": images.source or True})
        # The rows' hash holds class numbers and no names, and names can change the split.
        run = digest(repr((__version__, record.sha256, split, astuple(self))).encode())[:16]
        kept = Checkpoints(resume_in and resume_in / f".genbound-unfinished-{run}")

        fixing, certifying = data.split(split.rows)
        learner = self._train(fixing if self.holdout else certifying, split, budget, kept)
        model = ImageModel(learner, split.shape, split.classes, self.holdout)
        report_progress("Counting the errors", 0, 1)
        labels = image_split.certifying_labels(images, split.rows)
        certified = issue(
            model,
            data,
            theorem=model.theorem,
            evidence=model.evidence(certifying),
            rows=split.rows,
            budget=budget,
            share=_SHARE,
            record=record,
            constant_guess=constant_guess(labels),
            also_assumes=self._assumptions(),
            warnings=(*image_warnings(images, data.X.numpy()), *_unknown_classes(certifying)),
        )
        if self.holdout:
            certified = replace(certified, _diagnostics=_measure(model, fixing, certifying, labels))
        return certified, kept

    def _train(self, rows: Rows, split: ImageSplit, budget: Budget, kept: Checkpoints) -> Predictor:
        given = rows.X, rows.y, max(2, len(split.classes))
        common: dict[str, Any] = {"seed": self.seed, "effort": self.effort, "checkpoints": kept}
        if self.holdout and self.backbone is None:
            return ConvNet(train_convnet(*given, **common))
        delta = budget.delta_for(_SHARE)
        return fit_head(
            *given, backbone=self.backbone, delta=delta, draw=not self.holdout, **common
        )

    def _assumptions(self) -> tuple[str, ...]:
        if self.backbone is None:
            return ()
        return (
            f"The backbone {self.backbone} was neither trained on these rows nor chosen by them.",
        )


def _measure(model: ImageModel, training: Rows, held: Rows, labels: Sample) -> Diagnostics:
    training = training.take(slice(ROWS_FOR_MARGINS))
    scores = model.scores(training.X), model.scores(held.X)
    curves = tuple(
        margin_curve(some, rows.y, held_out=rows is held)
        for some, rows in zip(scores, (training, held), strict=True)
    )
    return Diagnostics(curves, classes=errors_by_class(labels, model.named(scores[1])))


def _unknown_classes(certifying: Rows) -> list[str]:
    count = int((certifying.y < 0).sum())
    warning = (
        f"the model never predicts the rare classes of {count:,} images, which count as errors"
    )
    return [warning] if count else []
