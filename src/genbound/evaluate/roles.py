"""The names of a batch's columns and of a cell's keys. Certificates hash them as they are."""

BASELINE, BAND, LEVEL = "baseline", "band", "level"
CELL, DOUBTFUL, RIVAL, UNANSWERED = "cell", "doubtful", "rival", "unanswered"
STRATUM, WEIGHT, BASELINE_SCORE = "stratum", "weight", "score of the baseline"


def slice_role(position: int) -> str:
    return f"slice {position}"


def answer_role(candidate: int | None, rank: int = 0) -> str:
    """Here and for a score, the candidate None is the baseline."""
    if candidate is not None:
        return f"answer {candidate} {rank}"
    return f"{BASELINE} {rank}" if rank else BASELINE


def confidence_role(candidate: int) -> str:
    return f"confidence {candidate}"


def score_role(candidate: int | None) -> str:
    return BASELINE_SCORE if candidate is None else f"score {candidate}"


def guess_key(rank: int) -> str:
    """The key of a candidate's cells that holds its answer of this rank."""
    return f"guess {rank}"


FIRST_GUESS = guess_key(0)


def spread_role(candidate: int) -> str:
    return f"spread {candidate}"


def chance_role(candidate: int, label: str = "") -> str:
    return f"chance {candidate} {label}"


def end_roles(candidate: int) -> tuple[str, str]:
    """Of a model's own intervals. With sets, the first only marks the chances as its members."""
    return f"lower {candidate}", f"upper {candidate}"
