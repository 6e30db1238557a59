"""What a column's name suggests. Case never matters, so `userId` is read as `userid`."""

import re

ID_WORDS = frozenset({"id", "uuid", "guid"})
SERIAL_WORDS = ID_WORDS | {"index", "key", "no", "nr", "number", "row", "serial", "unnamed"}
TIME_WORDS = frozenset({"date", "datetime", "day", "month", "time", "timestamp", "week", "year"})

_SUFFIX = "(id|uuid|guid|no|nr|num|number|key|code|name|index)?"
_OWNER = re.compile(
    "(account|animal|applicant|borrower|client|customer|donor|email|employee|household|individual"
    "|member|mrn|participant|patient|person|respondent|session|speaker|student|subj|subject|user)"
    f"(label|{_SUFFIX})"
)
_PERSONAL = re.compile(
    r"(.* )?((tele|cell|mobile)?phone|mobile|tel|fax|ssn|social security|nino|passport|iban|e ?mail"
    r"|(first|last|full|given|family|sur|user)? ?name|address|sender|recipient|contact"
    r"|(card|account|licen[cs]e|tax) (number|no|nr|id))( ?(number|no|nr|address))?"
)
_NO_ID = re.compile(
    r"(acid|covid|fluid|grid|humid|hybrid|lipid|liquid|medicaid|paid|rapid|[iv]oid|roid|solid|valid"
    r"|^[abkm]id)$"
)
_CATEGORY = re.compile(
    "(brand|category|channel|city|class|colou?r|country|county|department|district|genre"
    "|industry|label|language|level|neighbou?rhood|occupation|percentile|product|rank|region"
    f"|segment|state|status|type|zip|zone){_SUFFIX}$"
)
_CLOCK = re.compile(f"(date|day|month|period|quarter|t|time|visit(?!id)|wave|week|year){_SUFFIX}")
YEAR, MONTH, DAY = ".*(year|yr)", ".*(month|mnth|quarter)", "(.*date)?day(ofmonth)?"


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _letters(name: str) -> str:
    return "".join(name_words(name))


def names_category(name: str) -> bool:
    """Whether new rows can be expected to share this column's values."""
    return bool(_CATEGORY.search(_letters(name))) and not names_owner(name)


def names_owner(name: str) -> bool:
    return bool(_OWNER.fullmatch(_letters(name))) or _letters(name) in ("id", "nr")


def names_id(name: str) -> bool:
    words = name_words(name.lower())
    is_glued = bool(words) and words[-1].endswith("id") and not _NO_ID.search(words[-1])
    return is_glued or names_owner(name) or bool(ID_WORDS.intersection(words))


def names_serial(name: str) -> bool:
    return names_id(name) or bool(SERIAL_WORDS.intersection(name_words(name.lower())))


def names_person(name: str) -> bool:
    """Whether it is a person's name, address or number."""
    return bool(_PERSONAL.fullmatch(" ".join(name_words(name)))) and not names_category(name)


def names_clock(name: str) -> bool:
    """Whether it may count periods. It may also be a duration, or a place in the calendar."""
    return bool(_CLOCK.fullmatch(_letters(name)))


def names_date(name: str) -> bool:
    """Whether it can only be a point in time, however the numbers are written."""
    return bool({"date", "datetime", "timestamp"}.intersection(name_words(name.lower())[-1:]))


def names_time(name: str) -> bool:
    return any(word in _letters(name) for word in TIME_WORDS | {"created", "hour", "period", "yr"})


def names_origin(name: str) -> bool:
    """Whether a time is a trait of the case, and not when the row was recorded."""
    return bool(re.search("birth|born|dob|buil|constr|remod|founded|model", _letters(name)))


def is_named_like(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, _letters(name))) and not names_origin(name)
