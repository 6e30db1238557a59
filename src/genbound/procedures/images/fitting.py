"""From labelled images to a certified network."""

from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound import __version__
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, Origin
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.core.provenance import Provenance, check_seed
from genbound.core.sample import Sample
from genbound.evaluate.findings import SHARE, Findings
from genbound.evaluate.labels import told_apart
from genbound.evaluate.spellings import check_truth
from genbound.images import Images, from_arrays, read_images
from genbound.images.collection import assumed_shares, check_labelled, image_warnings
from genbound.nn import image_model
from genbound.nn.certified import ROWS_FOR_MARGINS, CertifiedNetwork, margin_curve, network_record
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.convnet.model import ConvNet
from genbound.nn.convnet.training import train_convnet
from genbound.nn.head.hub import refuse_tuned
from genbound.nn.head.learner import fit_head
from genbound.nn.predictor import Predictor
from genbound.nn.rows import Rows
from genbound.nn.running import is_wrong
from genbound.procedures.holdout import evaluate_own
from genbound.procedures.images import split as image_split
from genbound.procedures.images.related import refuse_related
from genbound.procedures.images.split import ImageSplit
from genbound.procedures.measuring import errors_by_class
from genbound.procedures.outside.asking import Asker
from genbound.procedures.scoring import constant_guess
from genbound.procedures.training import check_training
from genbound.report.diagnostics import Diagnostics
from genbound.sampling.designs import AnySampling, Copies, Independent
from genbound.store.archive import digest
from genbound.tables.batch import GROUP, Batch, Coded
from genbound.tables.digest import split_seed
from genbound.tables.wording import counted


def labelled_images(X: Any, y: Any) -> tuple[Images, str | None]:
    """The images, and the name of the file or folder that held them."""
    if isinstance(X, str | PathLike) != (y is None):
        raise InputError("give an array of images with their labels, or a path alone")
    return (
        (read_images(Path(X)), Path(X).resolve().name) if y is None else (from_arrays(X, y), None)
    )


def distinct_images(
    images: Images, sampling: AnySampling, *, check: bool
) -> tuple[AnySampling, Images, Any]:
    """The sampling, one image for each of its draws, and a fingerprint of them all."""
    prints = images.fingerprints()
    cases = pd.factorize(np.array([row.tobytes() for row in prints], object))[0]
    if sampling.basis == "assumed" and check:
        copies = len(images) - int(cases.max()) - 1
        evidence = (
            f"{copies:,} of the {counted(len(images), 'image')} repeat another, pixel for pixel"
        )
        sampling = (
            Copies(basis="found", evidence=evidence) if copies else Independent(basis="checked")
        )
    if sampling.group is not None:
        rows = Batch({GROUP: Coded.from_numbers(cases)}, range(len(images)))
        images = images.take(sampling.one_of_each(rows, split_seed(0, prints, images.labels), True))
    return sampling, images, prints


@image_model.single_precision()
def evaluate_images(
    model: image_model.ImageModel, images: Images, data: Rows, rows: Provenance, plan: Plan
) -> tuple[Findings, Diagnostics]:
    """On the held images, of which no two are copies. A near tie counts as no answer."""
    (training, held), every = data.split(rows), Sample(None, np.asarray(images.labels))
    labels, scores = every.take(rows.split()[1]), model.scores(held.X)
    said, n_classes = model.named(scores), len(model.classes)
    answers = said.astype(object)
    answers[is_wrong(scores, scores.argmax(1)).numpy()] = None
    chances = (
        scores.double().softmax(1).numpy()[:, :n_classes]
        if plan.reads_probabilities or plan.thresholds
        else None
    )
    batch = Batch({}, range(len(held)))
    findings, _ = evaluate_own(
        Asker(plan, labels.labels), batch, every, answers, chances, model.classes
    )
    training = training.take(slice(ROWS_FOR_MARGINS))
    curves = (
        margin_curve(model.scores(training.X), training.y, held_out=False),
        margin_curve(scores, held.y, held_out=True),
    )
    return findings, Diagnostics(curves, classes=errors_by_class(labels, said))


@dataclass(frozen=True)
class ImageTraining:
    """Checked on construction, so that a bad setting is refused before the images are read."""

    plan: Plan
    seed: int
    holdout: bool
    effort: str
    backbone: str | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_seed(self.seed))
        check_training(self.plan, self.holdout, self.effort)
        if self.plan.measure.is_numeric:
            raise InputError(
                f"images have classes, and the metric {self.plan.metric} needs numbers"
            )
        if self.plan.cutoff is not None or self.plan.sliced or self.plan.coverage:
            raise InputError(
                "a cut-off, sets and slices are for tables; certify the network's scores instead"
            )
        if self.backbone is not None and not self.backbone.strip():
            raise InputError("the backbone's name is empty; name one, or leave the option out")

    @image_model.single_precision()
    def run(
        self, images: Images, file: str | None, resume_in: Path | None
    ) -> tuple[CertifiedNetwork, Checkpoints]:
        """Also returns the work in progress, to discard once the result is safe."""
        check_labelled(images)
        check_truth(Counter(map(str, np.asarray(images.labels))), str, self.plan)
        n_given, shares = len(images), assumed_shares(images)
        sampling, images, prints = distinct_images(images, self.plan.sampling, check=True)
        plan = replace(self.plan, sampling=sampling)
        longest = (
            image_model.LONGEST_SIDE
            if self.backbone is None
            else image_model.LONGEST_SIDE_FOR_A_BACKBONE
        )
        settle = image_split.with_holdout if self.holdout else image_split.without_holdout
        split = settle(images, longest, split_seed(self.seed, prints, images.labels))
        rows = replace(split.rows, given_seed=self.seed, unused=n_given - len(images))
        budget = Budget(plan.delta, ((SHARE, split.share / plan.tried),))
        data = image_model.image_rows(images, split.shape, split.classes)
        if sampling.basis != "declared":
            refuse_related(data, images.names)
        record = DataRecord(data.digest(), file, {"images": images.source or True})
        # The rows' hash holds class numbers and no names, and names can change the split.
        run = digest(repr((__version__, record.sha256, split, self)).encode())[:16]
        kept = Checkpoints(resume_in and resume_in / f".genbound-unfinished-{run}")

        fixing, certifying = data.split(rows)
        trained_on = fixing.take(fixing.y >= 0) if self.holdout else certifying
        learner, seen = self._train(trained_on, split, budget, kept), trained_on.sketch()
        model = image_model.ImageModel(learner, split.shape, split.classes, self.holdout)
        report_progress("Counting the errors", 0, 1)
        about: dict[str, Any] = {
            "rows": rows,
            "origin": Origin("images", kept_apart=tuple(told_apart(map(str, split.classes)))),
            "data": record,
            "also_assumes": (*self._assumptions(), *shares),
            "warnings": (*image_warnings(images), *_unknown_classes(certifying)),
        }
        if self.holdout:
            findings, diagnostics = evaluate_images(model, images, data, rows, plan)
            about["model"] = network_record(model, rows, findings.budget, plan, seen)
            certificate = findings.certificate(randomized=False, **about)
            return CertifiedNetwork(model, certificate, diagnostics, seen), kept
        certificate = issue(
            Offer(model.theorem, model.evidence(certifying), SHARE),
            budget,
            plan=plan,
            tried=plan.tried,
            model=network_record(model, rows, budget, plan, seen),
            constant_guess=constant_guess(
                Sample(None, np.asarray(images.labels)).take(rows.split()[1])
            ),
            **about,
        )
        return CertifiedNetwork(model, certificate, _seen=seen), kept

    def _train(self, rows: Rows, split: ImageSplit, budget: Budget, kept: Checkpoints) -> Predictor:
        given = rows.X, rows.y, max(2, len(split.classes))
        common: dict[str, Any] = {"seed": self.seed, "effort": self.effort, "checkpoints": kept}
        if self.holdout and self.backbone is None:
            return ConvNet(train_convnet(*given, **common))
        if self.backbone is not None and UNSEEN not in self.plan.declared:
            refuse_tuned(self.backbone, len(split.classes))
        delta = budget.delta_for(SHARE)
        return fit_head(
            *given, backbone=self.backbone, delta=delta, draw=not self.holdout, **common
        )

    def _assumptions(self) -> tuple[str, ...]:
        if self.backbone is None:
            return ()
        return (
            f"The backbone {self.backbone} was neither trained on these rows nor chosen by them.",
        )


def _unknown_classes(certifying: Rows) -> list[str]:
    count = int((certifying.y < 0).sum())
    warning = (
        f"the model never predicts the rare classes of {count:,} images, which count as errors"
    )
    return [warning] if count else []
