"""Measures of a score for the positive class, where no cut-off has been applied."""

from genbound.core.arrays import Floats
from genbound.measures.measure import Answers, Measure


class _OfScores(Measure):
    reads_scores = about_one_class = True
    is_mean = is_seldom_zero = False


class Auc(_OfScores):
    wording, merit = "1 − AUC", "AUC for {label!r}"
    aliases = ("roc-auc", "auroc")
    caveat = "The AUC says how well the scores rank, and nothing about any one cut-off."
    has_complement = ignores_class_shares = True

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float]:
        return int(sizes.argmax()), 0.5


class AveragePrecision(_OfScores):
    wording, merit = "1 − average precision", "average precision for {label!r}"
    aliases = ("ap", "pr-auc")
    has_complement = goes_by_answer = True

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float]:
        return int(sizes.argmax()), float(1 - sizes[answers.positive] / sizes.sum())


class Brier(_OfScores):
    wording = "Brier score for {label!r}"
    aliases = ("brier-score",)
    reads_probabilities = is_graded = is_mean = True


class CalibrationError(_OfScores):
    wording = "calibration error for {label!r}, over ten equal bins,"
    aliases = ("calibration", "ece")
    caveat = "Errors that cancel within a bin do not count, and a constant can be well calibrated."
    reads_probabilities = goes_by_answer = True
