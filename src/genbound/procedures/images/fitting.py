"""From labelled images to a certified network."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound import __version__
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess, DataRecord, Origin, file_name
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.core.provenance import Provenance, check_seed, holdout_rows
from genbound.core.sample import Sample
from genbound.evaluate.findings import SHARE, Findings
from genbound.evaluate.labels import told_apart
from genbound.evaluate.spellings import check_truth
from genbound.images import Images, Shape, from_arrays, read_images
from genbound.images.collection import assumed_shares, check_labelled, image_warnings
from genbound.learners.few_rows import FEWEST_ROWS
from genbound.learners.naming import stray_rows
from genbound.nn.certified import ROWS_FOR_MARGINS, CertifiedNetwork, margin_curve, network_record
from genbound.nn.checkpoints import Checkpoints
from genbound.nn.convnet.model import ConvNet
from genbound.nn.convnet.training import train_convnet
from genbound.nn.head.hub import refuse_tuned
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
from genbound.nn.running import is_wrong
from genbound.procedures.holdout import evaluate_own
from genbound.procedures.images.related import refuse_related
from genbound.procedures.measuring import errors_by_class
from genbound.procedures.no_holdout import choice_share, training_rows, without_strays
from genbound.procedures.outside.models import Asker
from genbound.procedures.scoring import constant_guess
from genbound.procedures.training import check_training
from genbound.report.diagnostics import Diagnostics
from genbound.sampling.designs import AnySampling, Copies, Independent
from genbound.store.archive import digest
from genbound.tables.batch import GROUP, Batch, Coded
from genbound.tables.digest import split_seed
from genbound.tables.wording import counted

_ENOUGH_HELD = 3_000
_UNSEEN = "The backbone {} was neither trained on these rows nor chosen by them."


@dataclass(frozen=True)
class ImageSplit:
    rows: Provenance
    shape: Shape
    classes: list[Any]
    share: Fraction
    """What is left of δ after paying for whatever the certifying rows chose here."""


def with_holdout(images: Images, longest: int, seed: int) -> ImageSplit:
    """A network gains more from further rows than a table's learner, so fewer are held out."""
    total = len(images)
    held = min(holdout_rows(total, seed).certifying, max(_ENOUGH_HELD, math.ceil(total / 10)))
    rows = Provenance(total - held, held, seed)
    labels = np.asarray(images.labels)[fixing := rows.split()[0]]
    classes = np.unique(labels[~stray_rows(labels)]).tolist()
    return ImageSplit(rows, images.usual_shape(longest, fixing), classes, Fraction(1))


def without_holdout(images: Images, longest: int, seed: int) -> ImageSplit:
    """Every row certifies if the classes are 0, 1, ...: then they and the size are cheap to name.

    Names would be dear, so a few rows fix those. Each way has half of δ. In the first, the
    shares 1/(K(K−1)) of K ≥ 2 classes add up to 1, as do those of the 2·longest² shapes.
    """
    labels = np.asarray(images.labels)
    found = {str(label): label for label in np.unique(labels).tolist()}
    if set(found) != {str(number) for number in range(len(found))}:
        rows = training_rows(Sample(None, labels), seed)
        kept, share = without_strays(labels, fixing := rows.split()[0], FEWEST_ROWS - 1)
        shape, classes = images.usual_shape(longest, fixing), np.unique(labels[kept]).tolist()
        return ImageSplit(rows, shape, classes, share * choice_share(rows) / 2)
    classes = [found[str(number)] for number in range(len(found))]
    share = Fraction(1, 2) / (len(classes) * (len(classes) - 1)) / (2 * longest**2)
    return ImageSplit(Provenance(0, len(images), seed), images.usual_shape(longest), classes, share)


def labelled_images(X: Any, y: Any) -> tuple[Images, str | None]:
    """The images, and the name of the file or folder that held them."""
    if isinstance(X, str | PathLike) != (y is None):
        raise InputError("give an array of images with their labels, or a path alone")
    return (read_images(Path(X)), file_name(Path(X))) if y is None else (from_arrays(X, y), None)


def distinct_images(
    images: Images, sampling: AnySampling, *, check: bool
) -> tuple[AnySampling, Images, Any]:
    """The sampling, one image for each of its draws, and a fingerprint of them all."""
    prints = images.fingerprints()
    cases = pd.factorize(np.array([row.tobytes() for row in prints], object))[0]
    if sampling.basis == "assumed" and check:
        sampling = Independent(basis="checked")
        if copies := len(images) - int(cases.max()) - 1:
            some = f"{copies:,} of the {counted(len(images), 'image')}"
            sampling = Copies(basis="found", evidence=f"{some} repeat another, pixel for pixel")
    if sampling.group is not None:
        rows = Batch({GROUP: Coded.from_numbers(cases)}, range(len(images)))
        images = images.take(sampling.one_of_each(rows, split_seed(0, prints, images.labels), True))
    return sampling, images, prints


def guess_for(images: Images, rows: Provenance) -> ConstantGuess:
    return constant_guess(Sample(None, np.asarray(images.labels)[rows.split()[1]]))


@single_precision()
def evaluate_images(
    model: ImageModel, images: Images, data: Rows, rows: Provenance, plan: Plan
) -> tuple[Findings, Diagnostics]:
    """On the held images, of which no two are copies. A near tie counts as no answer."""
    (training, held), every = data.split(rows), Sample(None, np.asarray(images.labels))
    labels, scores = every.take(rows.split()[1]), model.scores(held.X)
    answers, chances = (said := model.named(scores)).astype(object), None
    answers[is_wrong(scores, scores.argmax(1)).numpy()] = None
    if plan.reads_probabilities or plan.thresholds:
        chances = scores.double().softmax(1).numpy()[:, : len(model.classes)]
    asker = Asker(plan, labels.labels)
    findings = evaluate_own(asker, range(len(held)), every, answers, chances, model.classes)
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
        check_training(plan := self.plan, self.holdout, self.effort)
        if plan.measure.is_numeric:
            raise InputError(f"images have classes, and the metric {plan.metric} needs numbers")
        if plan.cutoff is not None or plan.sliced or plan.coverage:
            raise InputError(
                "a cut-off, sets and slices are for tables; certify the network's scores instead"
            )
        if self.backbone is not None and not self.backbone.strip():
            raise InputError("the backbone's name is empty; name one, or leave the option out")

    @single_precision()
    def run(
        self, images: Images, file: str | None, resume_in: Path | None
    ) -> tuple[CertifiedNetwork, Checkpoints]:
        """Also returns the work in progress, to discard once the result is safe."""
        check_labelled(images)
        check_truth(Counter(map(str, np.asarray(images.labels))), str, self.plan)
        n_given, shares = len(images), assumed_shares(images)
        sampling, images, prints = distinct_images(images, self.plan.sampling, check=True)
        plan = replace(self.plan, sampling=sampling)
        longest = LONGEST_SIDE if self.backbone is None else LONGEST_SIDE_FOR_A_BACKBONE
        settle = with_holdout if self.holdout else without_holdout
        split = settle(images, longest, split_seed(self.seed, prints, images.labels))
        rows = replace(split.rows, given_seed=self.seed, unused=n_given - len(images))
        budget = Budget(plan.delta, ((SHARE, split.share / plan.tried),))
        data = image_rows(images, split.shape, split.classes)
        if sampling.basis != "declared":
            refuse_related(data, images.names)
        record = DataRecord(data.digest(), file, {"images": images.source or True})
        # The rows' hash holds class numbers and no names, and names can change the split.
        run = digest(repr((__version__, record.sha256, split, self)).encode())[:16]
        kept = Checkpoints(resume_in and resume_in / f".genbound-unfinished-{run}")

        fixing, certifying = data.split(rows)
        trained_on = fixing.take(fixing.y >= 0) if self.holdout else certifying
        learner, seen = self._train(trained_on, split, budget, kept), trained_on.sketch()
        model = ImageModel(learner, split.shape, split.classes, self.holdout)
        report_progress("Counting the errors", 0, 1)
        warnings = list(image_warnings(images))
        if count := int((certifying.y < 0).sum()):
            rare = f"the rare classes of {count:,} images"
            warnings.append(f"the model never predicts {rare}, which count as errors")
        origin = Origin("images", kept_apart=tuple(told_apart(map(str, split.classes))))
        assumed = *[_UNSEEN.format(self.backbone)] * bool(self.backbone), *shares
        about: dict[str, Any] = {"rows": rows, "origin": origin, "data": record}
        about |= {"also_assumes": assumed, "warnings": tuple(warnings)}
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
            constant_guess=guess_for(images, rows),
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
        common |= {"backbone": self.backbone, "delta": budget.delta_for(SHARE)}
        return fit_head(*given, draw=not self.holdout, **common)
