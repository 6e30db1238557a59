"""Everything that a report says about one result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.core.errors import InputError
from genbound.report import accounts
from genbound.report.charts import Bars
from genbound.report.curves import Pictures
from genbound.report.diagnostics import Diagnostics
from genbound.report.headline import Headline
from genbound.report.proof import Proof, verify_command


@dataclass(frozen=True)
class Content(Pictures):
    folder: str | None = None
    """The name of the folder that holds the result."""
    fingerprint: str | None = None
    """The SHA-256 of the certificate's file."""
    lacks_diagnostics_file: bool = False
    """Then nothing shows whether the certificate's words were edited."""

    @classmethod
    def of(cls, result: Any) -> "Content":
        """From a certificate, or from anything that carries one."""
        if hasattr(result, "_report"):  # a verified folder
            return result._report()
        certificate = getattr(result, "certificate_", getattr(result, "certificate", result))
        if not isinstance(certificate, Certificate):
            raise InputError(
                "give a certificate, a fitted certified model, a ladder, or for a folder "
                "genbound.verify(folder)"
            )
        found = getattr(result, "_diagnostics", getattr(result, "diagnostics", None))
        return cls(certificate, found if isinstance(found, Diagnostics) else Diagnostics())

    @cached_property
    def headline(self) -> Headline:
        return Headline(self.certificate, self.diagnostics.margins)

    @cached_property
    def proof(self) -> Proof:
        return Proof(self.certificate)

    @property
    def command(self) -> str | None:
        return None if self.folder is None else verify_command(self.certificate, self.folder)

    @cached_property
    def joint_bounds(self) -> Bars | None:
        return accounts.joint_bounds(self.certificate)
