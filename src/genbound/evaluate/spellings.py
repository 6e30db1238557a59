"""Cells and settings that could mean two things. Either guess could make a bound false."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from genbound.certificate.declarations import LABELLED_ONLY, NA_CLASS, SAME_LABELS
from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.tables.cells import standard_cell
from genbound.tables.labels import missing_markers
from genbound.tables.names import fold, tidy
from genbound.tables.stream import POSSIBLE, WRITTEN
from genbound.tables.wording import counted, listed_texts

_NO_CENTS = (".0", ",0", ",00")
_WORDS_FOR_NOTHING = ("none", "nil", "missing", "undefined", "error")


def skips_markers(plan: Plan) -> bool:
    """Whether a true value such as NA is no label."""
    return LABELLED_ONLY in plan.declared and NA_CLASS not in plan.declared


def check_truth(
    truth: Mapping[str, float],
    key_of: Callable[[str], str],
    plan: Plan,
    said: Mapping[str, float] | None = None,
    named: Collection[str] = (),
) -> None:
    """`truth` and `said` have the rows of each spelling. `named` are classes that the user gave."""
    if plan.counts_as_version_1:
        return
    named = {*named, *(plan.costs or ()), *filter(None, [plan.positive])}
    doubtful = [*missing_markers(truth), *_may_be_gaps(truth, said or {})]
    markers = [text for text in doubtful if fold(text) not in map(fold, named)]
    if markers and NA_CLASS not in plan.declared:
        can_skip = markers[0] in missing_markers(truth) and not skips_markers(plan)
        leave_out = "leave those rows out" + f" (for a file, --declare {LABELLED_ONLY})" * can_skip
        raise InputError(
            f"the truth is {listed_texts(markers)} in "
            f"{counted(int(sum(map(truth.__getitem__, markers))), 'row')}, which may mean no "
            f"label; {leave_out} or, if it is a class, add --declare {NA_CLASS}"
        )
    check_spellings("the truth", truth, key_of, plan, said, named)


def check_spellings(
    subject: str,
    used: Mapping[str, float],
    key_of: Callable[[str], str],
    plan: Plan,
    said: Mapping[str, float] | None = None,
    named: Collection[str] = (),
) -> None:
    """A stray spelling is a slip. Two that are both in use may mean two things."""
    said = said or {}
    if SAME_LABELS in plan.declared:
        return
    most_strays = 3 if plan.per_class or any(m.averages_classes for m in plan.measures) else 20
    spellings: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for text, rows in used.items():
        spellings[key_of(text)][_plain(text, key_of(text))] += rows
    for same in (same for same in spellings.values() if len(same) > 1):
        total, usual = sum(same.values()), max(same, key=same.__getitem__)
        for text, rows in same.items():
            is_common = rows >= min(max(5, 0.02 * total), max(2, 0.25 * total), most_strays)
            is_meant = text in named or min(rows, said.get(text, 0), said.get(usual, 0)) >= 3
            if text != usual and (is_common or is_meant):
                raise InputError(
                    f"{subject} uses {listed_texts(sorted(same))} side by side; keep them apart "
                    f"with --exact-labels, or read them as one with --declare {SAME_LABELS}"
                )


def check_percentages(found: Collection[str], plan: Plan, *, is_all: bool = True) -> None:
    """A cell 45.2% is read as 0.452, so a bare 5 would allow a miss of 500 points."""
    size = plan.clip if plan.tolerance is None else plan.tolerance
    if not size or plan.counts_as_version_1:
        return
    flag = "--clip" if plan.tolerance is None else "--tolerance"
    if not plan.in_percent and (WRITTEN in found or (POSSIBLE in found and size >= 1)):
        raise InputError(
            f"the cells {'are' if WRITTEN in found else 'may be'} percentages, so a bare {flag} "
            f"{size:g} is ambiguous; for points, write {flag} {size:g}%, "
            f"and else {100 * size:g}%"
        )
    if plan.in_percent and is_all and not found:
        raise InputError(
            f"{flag} with % means points, and the cells are no percentages; give it in their units"
        )


def _may_be_gaps(truth: Mapping[str, float], said: Mapping[str, float]) -> list[str]:
    """A word such as None is a class, unless it is among numbers or prevails in both columns."""
    words = [text for text in truth if len(text) < 20 and fold(text) in _WORDS_FOR_NOTHING]
    others = [text for text in truth if text not in words] if words else []
    if len(others) > 1 and not any(isinstance(standard_cell(text), str) for text in others):
        return words
    most = max(20, sum(truth.values()) / 2)
    return [w for w in words if truth[w] > most and abs(said.get(w, 0) / truth[w] - 1) < 0.01]


def _plain(text: str, key: str) -> str:
    """Programs write one value as 1, 1.0 or True, and nobody means three classes by that."""
    is_value = fold(text) in ("true", "false") or tidy(text) in [key + end for end in _NO_CENTS]
    return key if is_value else tidy(text)
