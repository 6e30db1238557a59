"""The last sections: the theorem with the numbers put in, how to check them, and room to sign."""

import json
import re
import shlex
from collections.abc import Iterator
from inspect import getdoc
from typing import Any

from genbound import __version__
from genbound.bounds.catalog import CATALOG
from genbound.certificate.certificate import Certificate
from genbound.certificate.theorems import THEOREMS
from genbound.core.rounding import number_up, percent_up
from genbound.report.blocks import Block, Code, Facts, Heading, Items, Section
from genbound.report.content import Content
from genbound.tables.wording import counted

_MOST_ITEMS = 6
_LONGEST_COMMAND = 240
_HOLDOUTS = ("holdout", "holdout-randomized")
_NAMES = {entry.function: entry.name for entry in CATALOG.values()}
_MEANINGS = {p.name: p.meaning for entry in CATALOG.values() for p in entry.parameters} | {
    "delta": "δ, the chance of a false claim that this bound spends",
    "mean": "the rate among the Monte Carlo's draws",
    "prior_errors": "rows that the prior's own network gets wrong; no part of this bound",
    "weight": "the factor of this term in the sum",
    "theorem": "the theorem that bounds this term",
    "spread": "the root mean square of the largest score on each row",
    "ceiling": "a limit on the complexity that holds whatever signs are drawn",
    "shares": "each stratum's or class's share of the population",
    "losses": "the values that the loss takes",
    "least": "the least that the loss can be",
    "most": "the most that the loss can be",
    "sized_for": "the number of equal draws for which the stakes are sized",
    "block": "rows of the commoner class for each row of the rarer",
    "other_levels": "the shares of misordered pairs that rows of the commoner class have",
    "other_counts": "how many rows of the commoner class have each",
    "target": "the bound that was aimed at",
    "part_of": "the weight of the sample of which these rows are a random part, or 0",
    "positives": "positive rows between one cut-off and the next",
    "negatives": "other rows between one cut-off and the next",
    "is_exact": "whether the counts are of independent rows of equal weight",
    "parts": "equal parts of δ, of which each term spends one",
    "unseen": "the weight of the classes with no draw, which count as always wrong",
}
_SYMBOLS = {
    "Bin⁺": "`Bin⁺(k, n, δ)` is the largest p with `P(Binomial(n, p) ≤ k) ≥ δ`.",
    "Bin⁻": "`Bin⁻(k, n, δ)` is the least p with `P(Binomial(n, p) ≥ k) ≥ δ`.",
    "kl⁺": "`kl⁺(q, c)` is the largest p with `q·ln(q/p) + (1−q)·ln((1−q)/(1−p)) ≤ c`.",
}


def closing(content: Content) -> Iterator[Section]:
    certificate, model = content.certificate, content.certificate.model
    where = "in the locked population" if certificate.origin.lock else "on new data"
    blocks = [f"R is the true value {where}. Bounds are rounded up.", *stated(certificate)]
    if (original := certificate.carried_from) is not None:
        blocks += [Heading(f"The original: {original.model.description}"), *stated(original)]
    yield Section("theorem", "The theorem, with the numbers put in", blocks, in_summary=False)
    yield Section("verify", "Check it yourself", list(_checking(content)))
    searched = f", which searched for {'; '.join(certificate.checks)}" * bool(certificate.checks)
    version = certificate.genbound_version
    named = {
        "Model": f"{model.description} ({certificate.predictor})",
        "Data": certificate.data.file,
        "Theorem": THEOREMS[certificate.theorem].title,
        f"SHA-256 of the {model.hashed}": model.sha256,
        "SHA-256 of the parsed data": certificate.data.sha256,
        "SHA-256 of certificate.json": content.fingerprint,
        "Issued by": version and f"genbound {version}{searched}",
        "Report by": f"genbound {__version__}",
    }
    covers = Facts([(name, text) for name, text in named.items() if text])
    hashes = "Hashes catch mix-ups; they do not show who trained the model."
    checks = [
        "The assumptions hold for the data on which the model will be used.",
        *["Each warning has been looked into."] * bool(certificate.warnings),
        *["The worst slices and classes are acceptable."] * bool(content.parts),
        "The certificate was verified against the data.",
        "The model to be used is the one named here.",
    ]
    claim = Facts([("Claim", certificate.statement), *content.subject])
    blocks = [claim, content.verdicts, covers, hashes, Items(checks)]
    yield Section("signature", "Review", blocks, in_summary=False)
    yield Section("covers", "It covers", [covers], on_page=False)


def stated(certificate: Certificate) -> Iterator[Block]:
    """The theorem's title, its statement, what that rests on, the equation and its arguments."""
    theorem, given, test = THEOREMS[certificate.theorem], _given(certificate), ""
    is_holdout, statement = certificate.theorem in _HOLDOUTS, _statement(theorem.formula)
    if is_holdout and not certificate.vacuous:
        errors = int(given["errors"])
        draws = counted(certificate.n_rows, certificate.plan.sampling.unit)
        seen = f"at most {counted(errors, 'mistake')}" if errors else "no mistake"
        test = (
            f"If the true rate were above {percent_up(certificate.risk_bound)}, the chance of "
            f"seeing {seen} in {draws} would be below {percent_up(given['delta'])}."
        )
    yield from (f"{theorem.title[0].upper()}{theorem.title[1:]}. {test}", statement)
    if not is_holdout:  # whose statement is the symbol's definition
        yield from _definitions(statement)
    arguments = ", ".join(
        name if isinstance(value, list | dict) else f"{name}={_value(value).replace(',', '')}"
        for name, value in given.items()
    )
    formula = _NAMES.get(theorem.formula, certificate.theorem)
    yield Code(f"R ≤ {formula}({arguments}) ≤ {number_up(certificate.risk_bound)}")
    yield Facts(_explained(given))


def _given(certificate: Certificate) -> dict[str, Any]:
    return {**certificate.evidence, "delta": certificate.headline.delta}


def _statement(formula: Any) -> list[str]:
    """Prose and formulas by turns, from the docstring."""
    found = re.search(r"Statement: (.*?)(\n\n|$)", getdoc(formula) or "", re.DOTALL)
    if found is None:
        return []
    # How to call the function means nothing to the page's reader.
    text = re.sub(r" Give (one|either) [^.]*\.", "", " ".join(found[1].split()))
    return (text[0].upper() + text[1:]).replace("bounds.", "").split("`")


def _definitions(statement: list[str]) -> Iterator[list[str]]:
    """Of each symbol and formula that the statement rests on, and of those that they rest on."""
    statements, seen = [statement], set(_MEANINGS)
    for pieces in statements:
        for name in re.findall(r"\w+⁺|\w+⁻|\w+", " ".join(pieces[1::2])):
            if name in seen:
                continue
            seen.add(name)
            if name in _SYMBOLS:
                yield _SYMBOLS[name].split("`")
            elif name in CATALOG and (own := _statement(CATALOG[name].function)):
                statements.append(own)
                yield from [["", name, ": ", "", *own]] * (own != statement)


def _explained(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each field with its value and meaning. Nested ones get names such as `stages[1].kl`."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _explained(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and all(isinstance(one, dict) for one in value):
            for number, one in enumerate(value, 1):
                yield from _explained(one, f"{prefix}{name}[{number}].")
        else:
            yield prefix + name, " — ".join(filter(None, [_value(value), _MEANINGS.get(name)]))


def _value(value: Any) -> str:
    if isinstance(value, list):
        hidden = f"; … ({len(value):,} values)" * (len(value) > _MOST_ITEMS)
        return f"[{'; '.join(map(_value, value[:_MOST_ITEMS]))}{hidden}]"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return json.dumps(value, ensure_ascii=False)
    return f"{int(value):,}" if abs(value) < 1e15 and value == int(value) else f"{value:,.6g}"


def _checking(content: Content) -> Iterator[Block]:
    certificate = content.certificate
    yield (
        "The bounds here were recomputed from the certificate's evidence. That does not show that "
        "the evidence is true, and anyone can edit a report."
    )
    if content.lacks_diagnostics_file:
        yield "The folder lacks report.json, so an edit to counts or words would go unnoticed."
    if content.folder is None:
        yield "To check the evidence, save the result and run genbound verify on its folder."
    else:
        yield "In the folder that holds certificate.json, this checks the figures and the model."
        yield Code("genbound verify .")
        yield from _replaying(certificate)
        yield (
            "If the folder is signed, this checks that no file in it was edited since, the page "
            "included. Get the public key from the signer, and not from the folder."
        )
        yield Code("genbound verify . --key PATH/SIGNER.pub")
    if formula := _NAMES.get(THEOREMS[certificate.theorem].formula):
        given = (f"{k}={json.dumps(v).replace(' ', '')}" for k, v in _given(certificate).items())
        if len(command := shlex.join(["genbound", "bound", formula, *given])) <= _LONGEST_COMMAND:
            yield from ("This needs no file, and repeats the arithmetic.", Code(command))


def can_replay(certificate: Certificate) -> bool:
    """Whether `verify` can score the rows again: the model is saved, or can be named again."""
    return certificate.origin.kind != "unsaved"


def _replaying(certificate: Certificate) -> list[Block]:
    """A page knows the names of files, and not their paths."""
    if not can_replay(certificate):
        return ["The folder holds no model, so the rows cannot be scored again."]
    if certificate.data.file is None:
        return ["The data came from Python, so give it to genbound.verify to score it again."]
    origin = certificate.origin
    named = [("--data", certificate.data.file), *(("--model", name) for name in origin.models)]
    others = {"--baseline-model": origin.baseline_model, "--join": origin.join}
    if origin.lock is not None:
        others |= {"--lock": "LOCK", "--population": origin.lock.population.file}
    named += [(flag, name) for flag, name in others.items() if name is not None]
    flags = (f"{flag} PATH/{shlex.quote(name)}" for flag, name in named)
    text = "This scores the rows again. For PATH, put the folder that holds each file."
    return [text, Code(" ".join(["genbound verify .", *flags]))]
