"""A result as a page, as Markdown, or as plots.

A `result` is a certificate, a fitted certified model, a ladder, or what `genbound.verify` returns
for a folder. Each plot is drawn on `ax`, by default the current axes, which it returns.
A plot draws at most 30 bars, and raises `InputError` if the result has nothing for it.
"""

from itertools import chain
from operator import attrgetter
from typing import Any

from genbound.core.errors import InputError
from genbound.report.blocks import Bars, Lines
from genbound.report.cards import cards
from genbound.report.certified import CERTIFIED, further_bounds, parts_chart
from genbound.report.content import Content
from genbound.report.headline import bound_chart
from genbound.report.plots import draw

__all__ = [
    "plot_bound",
    "plot_classes",
    "plot_ladder",
    "plot_learning",
    "plot_margins",
    "plot_more_rows",
    "plot_precision_recall",
    "plot_roc",
    "to_html",
    "to_markdown",
]
_NO_CURVES = "curves; certify scores, with a metric such as auc"


def to_html(result: Any) -> str:
    """The whole report on `result`, as one page that needs no other file.

    Examples:
        >>> page = report.to_html(genbound.certify(X[:, 0] > 0.1, y=y > 0))
    """
    from genbound.report.page import render_page

    return render_page(Content.of(result))


def to_markdown(result: Any) -> str:
    """The verdict and all that `result` certifies, for a model card or a pull request.

    Examples:
        >>> text = report.to_markdown(genbound.certify(X[:, 0] > 0.1, y=y > 0))
    """
    from genbound.report.markdown import render_markdown

    return render_markdown(Content.of(result))


def plot_bound(result: Any, ax: Any = None) -> Any:
    """On `ax`, the observed error of `result`, its bound and the error of a constant guess.

    Examples:
        >>> ax = report.plot_bound(genbound.certify(X[:, 0] > 0.1, y=y > 0))
    """
    return draw(bound_chart(Content.of(result)), ax, proved=True)


def plot_classes(result: Any, ax: Any = None) -> Any:
    """On `ax`, the bounds of `result` for slices and classes, worst first, or each class's errors.

    Examples:
        >>> ax = report.plot_classes(genbound.certify(X[:, 0] > 0.1, y=y > 0, per_class=True))
    """
    content = Content.of(result)
    if parts := content.parts:
        shared = attrgetter("measure", "is_certified")
        alike = [part for part in parts if shared(part) == shared(parts[0])]
        return draw(parts_chart(alike, content.certificate), ax, proved=alike[0].is_certified)
    return _drawn(result, ax, "class-errors", "classes; certify with per_class=True or by=")


def plot_roc(result: Any, ax: Any = None) -> Any:
    """On `ax`, the ROC curve of `result`, above a floor that is proved at every cut-off.

    Examples:
        >>> ax = report.plot_roc(genbound.certify(score=X.sum(axis=1), y=y))
    """
    return _drawn(result, ax, "roc", _NO_CURVES)


def plot_precision_recall(result: Any, ax: Any = None) -> Any:
    """On `ax`, the precision–recall curve of `result`, above a floor proved at every cut-off.

    Examples:
        >>> ax = report.plot_precision_recall(genbound.certify(score=X.sum(axis=1), y=y))
    """
    return _drawn(result, ax, "pre", _NO_CURVES)


def plot_ladder(result: Any, ax: Any = None) -> Any:
    """On `ax`, each bound of the ladder `result`, split into its terms.

    Examples:
        >>> ax = report.plot_ladder(genbound.explain(X, y))
    """
    return _drawn(result, ax, "ladder", "ladder; give one from genbound.explain")


def plot_margins(result: Any, ax: Any = None) -> Any:
    """On `ax`, the cumulative margin distribution of `result`, on training and held-out rows.

    Examples:
        >>> ax = report.plot_margins(genbound.explain(X, y))
    """
    return _drawn(result, ax, "margins", "margins; try genbound.margins")


def plot_learning(result: Any, ax: Any = None) -> Any:
    """On `ax`, the error of `result` after each round of boosting, on training and held-out rows.

    Examples:
        >>> ax = report.plot_learning(genbound.explain(X, X.sum(axis=1) > 0))
    """
    return _drawn(result, ax, "learning", "learning curves; fit a booster")


def plot_more_rows(result: Any, ax: Any = None) -> Any:
    """On `ax`, the bound that more rows would give `result` if the observed rates stayed.

    Examples:
        >>> ax = report.plot_more_rows(genbound.certify(X[:, 0] > 0.1, y=y > 0))
    """
    lacking = "forecast, as its evidence does not scale with the rows; try genbound plan"
    return _drawn(result, ax, "more-rows", lacking)


def _drawn(result: Any, ax: Any, key: str, lacking: str) -> Any:
    """The picture in one of the page's sections."""
    for section in chain(further_bounds(content := Content.of(result)), cards(content)):
        if section.id == key:
            [chart] = (block for block in section.blocks if isinstance(block, Bars | Lines))
            return draw(chart, ax, proved=section.tag == CERTIFIED)
    raise InputError(f"this result has no {lacking}")
