"""What a user may declare where a check cannot tell. Each ends a stop, as an assumption."""

from collections.abc import Iterable

from genbound.core.errors import InputError

UNSEEN, UNWEIGHTED, AS_WRITTEN = "unseen", "unweighted", "as-written"
LABELLED_ONLY, NA_CLASS, SAME_LABELS = "labelled-only", "na-class", "same-labels"
BALANCED, UNPADDED = "balanced", "unpadded"
DECLARATIONS = {
    UNSEEN: "nothing that the theorem holds fixed was made from these rows or their groups",
    UNWEIGHTED: "every row of the population was equally likely to be drawn",
    AS_WRITTEN: "values that the model does not know are written as it will meet them in use",
    LABELLED_ONLY: "rows with no label, or with a mark such as NA in its place, do not matter",
    NA_CLASS: "a label such as NA is a class, and no missing value",
    SAME_LABELS: "labels that differ only in case, spacing or number format are one class",
    BALANCED: "any unlabelled rows are balanced by class, as the labelled ones were",
    UNPADDED: "a run of one token at the start or end of a row is text, and no padding",
}


def read_declarations(given: str | Iterable[str] | None) -> tuple[str, ...]:
    names = given if isinstance(given, list | tuple | set) else [given] * (given is not None)
    found = {str(name).strip().lower().replace("_", "-") for name in names}
    if unknown := sorted(found - set(DECLARATIONS)):
        raise InputError(f"{unknown[0]!r} is no declaration; choose from {', '.join(DECLARATIONS)}")
    return tuple(sorted(found))
