"""The ladder as a table, in plain text and for a notebook."""

import math
from collections.abc import Sequence
from typing import Any

from genbound.certificate.certificate import Certificate
from genbound.certificate.rung import Rung
from genbound.certificate.wording import as_card
from genbound.core.diagnostic import Diagnostic
from genbound.core.layout import columns, headed
from genbound.core.notebook import grid
from genbound.core.rounding import confidence, percent, percent_up

_HEADER = ["bound", "rows", "θ", "empirical", "complexity", "confidence", "error ≤", ""]


def ladder_details(certificate: Certificate, split: dict[str, int]) -> list[tuple[str, str]]:
    rows = f"{split['training']:,} trained the model and gave the training bounds; "
    if split["fixing"]:
        rows = f"{split['fixing']:,} fixed the encoding and the class of models; {rows}"
    rows += f"{split['held_out']:,} were held out"
    return [
        ("Rows", rows) if heading == "Rows" else (heading, text)
        for heading, text in certificate.details()
    ]


def training_text(bound: Diagnostic) -> str:
    thetas, shares, limits = bound.values.values()
    table = [
        ["margin at most", *(f"{theta:g}" for theta in thetas)],
        ["share of the rows", *map(percent, shares)],
        ["bound on that share", *(f"{math.ceil(limit * 1e4) / 100:g}%" for limit in limits)],
    ]
    heading = f"{bound.name} is no certificate.\n{bound.caveat}"
    return f"{heading}\n\n{columns(table, '<' + '>' * len(thetas))}"


def rungs_text(
    rungs: Sequence[Rung], certificate: Certificate, details: list[tuple[str, str]]
) -> str:
    return "\n".join(
        [
            f"Each rung holds on its own with {confidence(certificate.delta)} confidence; "
            "they do not all hold at once.",
            "",
            _table([_line(rung.to_dict()) for rung in rungs]),
            "",
            "The three terms add up to the bound. They and the rows needed are diagnostics: the",
            "estimate supposes that the observed rates and the size of the model stay as they are.",
            "",
            "For the best of the rungs, with δ shared among all that were tried:",
            headed(certificate.statement, details),
        ]
    )


def rungs_html(
    rungs: Sequence[Rung], certificate: Certificate, details: list[tuple[str, str]]
) -> str:
    caption = (
        "The claim above is for the best rung, with δ shared among all that were tried. Each rung "
        f"holds on its own with {confidence(certificate.delta)} confidence. Its three terms and "
        "the rows needed are diagnostics."
    )
    table = grid(caption, [_HEADER, *(_line(rung.to_dict()) for rung in rungs)])
    return as_card(certificate, details, table)


def _table(lines: list[list[str]]) -> str:
    """A column that no rung fills has no heading."""
    filled = map(any, zip(*lines, strict=True))
    header = [heading * is_filled for heading, is_filled in zip(_HEADER, filled, strict=True)]
    return columns([header, *lines], "<>>>>>><")


def _line(rung: dict[str, Any]) -> list[str]:
    note = ""
    if rung["vacuous"]:
        needed = rung["rows_needed"]
        note = "vacuous" + (
            " with any number of rows"
            if needed is None
            else f"; needs about {float(f'{needed:.2g}'):,.0f} rows"
        )
    return [
        rung["theorem"],
        f"{rung['n_rows']:,}",
        f"{rung['evidence']['theta']:.2f}" if "theta" in rung["evidence"] else "",
        *(f"{term:.1%}" for term in rung["terms"].values()),
        percent_up(rung["unclipped"]),
        note,
    ]
