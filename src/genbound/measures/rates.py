"""Shares of wrong labels."""

from typing import ClassVar

import numpy as np

from genbound.core.arrays import Floats
from genbound.measures.measure import Answers, Measure, Term


class Error(Measure):
    wording = "error"
    aliases: ClassVar[tuple[str, ...]] = ("error-rate",)

    def term(self, answers: Answers) -> Term:
        return Term(answers.said != answers.truth)

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float]:
        return _always(int(sizes.argmax()), sizes)


class Accuracy(Error):
    merit, aliases, has_complement = "accuracy", (), True


class BalancedError(Error):
    wording = "balanced error"
    aliases: ClassVar[tuple[str, ...]] = ("balanced",)
    averages_classes = ignores_class_shares = True

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float]:
        return int(sizes.argmax()), 1 - 1 / int(np.count_nonzero(sizes))


class BalancedAccuracy(BalancedError):
    merit, aliases, has_complement = "balanced accuracy", (), True


class Recall(Measure):
    wording = "miss rate for {label!r}"
    aliases = ("sensitivity",)
    caveat = "Always answering {label!r} misses nothing, so read this beside its false alarms."
    about_one_class = has_complement = ignores_class_shares = True

    def term(self, answers: Answers) -> Term:
        return Term(answers.said != answers.truth, answers.truth == answers.positive)


class Precision(Measure):
    wording = "false-discovery rate for {label!r}"
    caveat: ClassVar[str | None] = (
        "This says nothing about how many rows of {label!r} the model misses."
    )
    about_one_class = has_complement = goes_by_answer = True

    def term(self, answers: Answers) -> Term:
        may_be_false_alarm = answers.unknown & (answers.truth != answers.positive)
        called = (answers.said == answers.positive) | may_be_false_alarm
        return Term(answers.said != answers.truth, called)

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float]:
        return _always(answers.positive or 0, sizes)


class FalsePositiveRate(Measure):
    wording = "false-positive rate for {label!r}"
    aliases = ("fpr",)
    caveat = "Never answering {label!r} raises no false alarm, so read this beside its recall."
    about_one_class = ignores_class_shares = True
    is_seldom_zero = False

    def term(self, answers: Answers) -> Term:
        called = (answers.said == answers.positive) | answers.unknown
        return Term(called, answers.truth != answers.positive)


class PositiveRate(Measure):
    wording = "share of answers that are {label!r}"
    aliases = ("selection-rate",)
    about_one_class = True
    is_seldom_zero = False

    def term(self, answers: Answers) -> Term:
        return Term((answers.said == answers.positive) | answers.unknown)


class F1(Precision):
    """The term is the error on rows that are positive or called so, of which F1 is a function."""

    wording, merit = "1 − F1", "F1 for {label!r}"
    aliases, caveat = ("f1-score",), None
    is_f1, is_mean = True, False

    def term(self, answers: Answers) -> Term:
        loss, called = super().term(answers)
        return Term(loss, called | (answers.truth == answers.positive))

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float]:
        label, others = super().constant_guess(sizes, answers)
        return label, others / (2 - others)


class MacroF1(Measure):
    wording, merit = "1 − macro-F1", "macro-F1"
    aliases = ("f1-macro",)
    is_f1 = has_complement = goes_by_answer = averages_classes = True
    is_mean = False

    def term(self, answers: Answers) -> Term:
        return Term(answers.said != answers.truth)


class TopK(Measure):
    wording = "top-{setting:.0f} error"
    needs = "k"
    is_seldom_zero = False

    def term(self, answers: Answers) -> Term:
        return Term(np.all([guess != answers.truth for guess in answers.guesses], axis=0))


def _always(label: int, sizes: Floats) -> tuple[int, float]:
    return label, float((sizes.sum() - sizes[label]) / sizes.sum())
