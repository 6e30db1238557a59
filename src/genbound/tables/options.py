"""What a user can say about a file's notation."""

from dataclasses import dataclass
from typing import ClassVar

from genbound.core.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. `None` leaves the choice to the file."""

    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    exact_labels: bool = False

    is_version_1: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in ("sep", "encoding", "sheet"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"the option {name} is {value!r:.40}; give it as text")
        if self.sep in ("\\t", "tab"):
            object.__setattr__(self, "sep", "\t")
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n\0'):
            raise InputError(f"--sep {self.sep!r} is no separator; give one character, or 'tab'")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {self.decimal!r} is no decimal mark; give '.' or ','")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order {self.date_order!r} is unknown; give dmy or mdy")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"--encoding {self.encoding!r} is unknown; give a name such as cp1252 or utf-16"
                ) from None


class Version1Options(ReadOptions):
    """For a result of format version 1, whose model and hashes rest on how cells were read then."""

    is_version_1 = True
