"""What was locked, which rows were used for what, and where δ went."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from genbound.certificate.certificate import Certificate
from genbound.certificate.plan import AUTO
from genbound.certificate.stochastic_details import use_of
from genbound.certificate.theorems import THEOREMS, stochastic
from genbound.certificate.wording import locked_lines
from genbound.core.rounding import percent
from genbound.report.blocks import Bar, Bars, Facts, Section
from genbound.report.content import Content
from genbound.tables.wording import counted

_MOST_SHARES_LISTED = 4
_FAMILIES = {"class": "classes", "slice": "slices", "measure": "other measures"}


def accounts(content: Content) -> Iterator[Section]:
    certificate = content.certificate
    if locked := locked_lines(certificate):
        text = (
            "The measures, the requirements, δ, the model's predictions and the rows to label were "
            "fixed in one file. Its fingerprint shows that they have not changed only to someone "
            "who had it before the labelling began."
        )
        yield Section("lock", "What was locked", [text, Facts(locked)])
    rows = _use_of_rows(certificate, content.diagnostics.split)
    yield Section("rows", "Which rows did what", [_origin_of_rows(certificate), rows], "half")
    text = (
        f"δ = {percent(certificate.delta)} is the chance allowed for a false claim. Every bound "
        "and every choice must spend a part of it."
    )
    yield Section("delta", "Where δ went", [text, use_of_delta(certificate)], "half")


def _use_of_rows(certificate: Certificate, split: dict[str, int]) -> Bars:
    rows, theorem = certificate.rows, THEOREMS[certificate.theorem]
    gave = "Gave the bound" if theorem.held_out else "Trained the model and gave the bound"
    if split:
        uses = [
            ("Fixed the encoding and the class of models", "fixed", split["fixing"]),
            ("Trained the model and gave the training bounds", "trained", split["training"]),
            ("Held out, and gave the hold-out bound", "proved", split["held_out"]),
        ]
    else:
        shaped = "Trained the model" if theorem.held_out else f"Shaped {theorem.holds_fixed}"
        counting = rows.certifying
        if theorem.held_out and certificate.measure.group is not None:
            gave = "Held out for the bound"  # which may concern only some of the groups
        elif theorem.held_out and certificate.measure.leaves_rows_out:
            counting = certificate.n_rows
        uses = [
            (shaped, "trained", rows.fixing),
            (gave, "proved", counting),
            ("Not concerned by this measure", "fixed", rows.certifying - counting),
        ]
    uses.append(("Left out, as tied to other rows", "fixed", rows.unused))
    uses.append(("Left out, as they have no label", "fixed", rows.unlabelled))
    if (original := certificate.carried_from) is not None:
        uses = [
            ("Gave the original's bound", "proved", original.rows.certifying),
            ("Unlabelled; compared the two models", "allowance", rows.certifying),
        ]
    bars = [Bar(label, [(colour, count)], f"{count:,}") for label, colour, count in uses if count]
    return Bars(bars, "rows", in_percent=False, are_parts=True)


def _origin_of_rows(certificate: Certificate) -> str:
    rows, sampling = certificate.rows, certificate.plan.sampling
    if certificate.origin.lock is not None:
        found = "genbound drew the rows from the locked population, with replacement."
    elif rows.seed is None:
        found = (
            "The author supplied the rows, and declared that they did not shape "
            f"{THEOREMS[certificate.theorem].holds_fixed}. genbound cannot prove that."
        )
    elif sampling.unit == "period":
        found = "genbound trained on the earlier rows and kept the latest for the bound."
    else:
        seed = rows.seed if rows.given_seed is None else rows.given_seed
        found = f"genbound shuffled the {sampling.unit}s with seed {seed}"
        found += " and kept track of their use."
    if rows.moved:
        found += f" {counted(len(rows.moved), 'row')} went to the first part for a rare class."
    if sampling.group is not None:
        draws = counted(certificate.n_rows, sampling.unit)
        found += f" They are read as {sampling.in_words}; each of {draws} counts once."
    return found


def use_of_delta(certificate: Certificate) -> Bars:
    """Parts that add up to δ."""
    shares = dict(certificate.budget.shares)
    unspent, own = 1 - sum(shares.values()), shares.pop(certificate.share)
    uses: list[tuple[str, str, Fraction | int]] = [("This bound", "proved", own)]
    if certificate.carried_from is not None:
        half = own / 2
        uses = [("The original's bound", "proved", half), ("The allowance", "allowance", half)]
    families: dict[str, list[Fraction]] = defaultdict(list)
    for claim in certificate.claims:
        if claim.share is not None:
            families[_FAMILIES.get(claim.kind, "claims")].append(shares.pop(claim.share))
    for family, members in families.items():
        uses.append((f"The bounds for {family} ({len(members):,})", "allowance", sum(members)))
    if certificate.theorem in stochastic.THEOREMS:
        uses += [(f"For {use_of(k, certificate.budget)}", "trained", v) for k, v in shares.items()]
    elif len(shares) > _MOST_SHARES_LISTED:
        others = f"{len(shares):,} other bounds that were tried"
        uses.append((others, "trained", sum(shares.values())))
    else:
        uses += [(f"Set aside for {name}", "trained", share) for name, share in shares.items()]
    if unspent:
        rest = f"Picking one of {certificate.tried:,}"
        rest = rest if certificate.tried > 1 else "Other possible choices"
        rest += ", and the cut-off" * (certificate.plan.cutoff == AUTO)
        uses.append((rest, "fixed", unspent))
    bars = []
    for label, colour, share in uses:
        spent = certificate.delta * float(share)
        text = percent(spent) if spent >= 1e-6 else f"{100 * spent:.1e}%"
        bars.append(Bar(label, [(colour, spent)], text))
    return Bars(bars, "chance of a false claim", are_parts=True)
