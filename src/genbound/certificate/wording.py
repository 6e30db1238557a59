"""A certificate in words. Nothing here computes a figure."""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from genbound.certificate.claim import FurtherClaim
from genbound.certificate.declarations import DECLARATIONS
from genbound.certificate.goals import Goal
from genbound.certificate.parts import Part, ranked_parts
from genbound.certificate.plan import AUTO
from genbound.certificate.quantity import Quantity, complement
from genbound.certificate.records import Covering
from genbound.certificate.stochastic_details import itemised_delta, prior_holdout
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.certificate.theorems.measures import term_observed, upper_terms
from genbound.core.notebook import card
from genbound.core.rounding import confidence, number, percent, percent_down, percent_up
from genbound.tables.wording import counted, listed_texts

if TYPE_CHECKING:
    from genbound.certificate.certificate import Certificate

Lines = list[tuple[str, str]]

EVEN_CLASSES = (
    "These rows have about equally many of each class, as a random sample seldom does, so they "
    "stand for a population that is as even. For one that is not, give the target as --strata, "
    "with --weight. If they are a random sample of yours, add --declare unweighted."
)
_JOINERS = r"(?:\\u200[cd]|\\u3000|\\u202f|\\xa0|\\U000(?:e00[2-7]|1f[0-9a-f]{2})[0-9a-f])+"
_IN_A_SCRIPT = re.compile(rf"(?<=[^\0-~]){_JOINERS}|(?<!\\){_JOINERS}(?=[^\0-~])")


def legible(text: str) -> str:
    """`repr` escapes the joiners and spaces that emoji, Persian and Japanese are written with.

    Among ASCII they stay escaped, since nothing else would tell such a label from its twin.
    """
    return _IN_A_SCRIPT.sub(lambda found: found[0].encode().decode("unicode_escape"), text)


def amount(measure: Quantity, shown: str) -> str:
    """A difference has a sign, and that of two rates is in points."""
    if measure.baseline is None:
        return shown
    signed = shown.replace("-", "−") if shown.startswith("-") else f"+{shown}"
    return signed.replace("%", " points")


def as_target(measure: Quantity, limit: float) -> str:
    """In the style of the bounds beside it, with all the digits that were typed."""
    shown = measure.shown_target(round(limit, 300) + 0.0)  # a strict limit of 0 lies just below it
    return amount(measure, shown)


def statement(certificate: "Certificate") -> str:
    return legible(_statement(certificate))


def _statement(certificate: "Certificate") -> str:
    measure, new_rows = certificate.measure, certificate.plan.sampling.new_rows
    whose = f"this model's {measure.merit or measure.loss}"
    if certificate.predictor == "randomized":
        loss = (measure.merit or measure.loss).rstrip(",")
        whose = f"this randomized model's {loss}, averaged over its random draws,"
    clauses = "".join(f" {clause}," for clause in _clauses(certificate))
    where = f"{new_rows.rstrip(',')},{clauses}" if clauses else new_rows
    if certificate.vacuous:
        return f"The bound is vacuous: it proves nothing about {whose} {where.rstrip(',')}."
    claim = f"{whose} {where} {_at_most(measure, certificate.risk_bound)}"
    if certificate.covering is not None:
        claim = _covered(certificate, certificate.covering, f",{clauses}" if clauses else "")
    elif share := answered(certificate):
        claim += f" on the rows that it answers: {share}"
    if EVEN_CLASSES in certificate.assumptions:
        claim += ", if new rows are balanced by class as these were"
    return f"With {confidence(certificate.delta)} confidence, {claim}."


def _clauses(certificate: "Certificate") -> Iterator[str]:
    """What narrows the new rows of the statement."""
    measure, plan = certificate.measure, certificate.plan
    if (certificate.carried_from or certificate).rows.unlabelled:
        yield "of the kind that get a label"
    if measure.cutoff is not None and not measure.kind.reads_scores:
        yield f"when it {_at_cutoff(measure)}"
    if measure.threshold is not None:
        yield f"when it answers only at a confidence of {measure.threshold:g} or more"
    is_partial = measure.kind.about_one_class or measure.threshold is not None
    if is_partial and measure.group is not None and plan.counts_as_version_1:
        yield f"as a mean over the {plan.sampling.unit}s that have such rows"


def _covered(certificate: "Certificate", size: Covering, where: str) -> str:
    sampling, share = certificate.plan.sampling, percent_down((certificate.at_least or 0) + 1e-15)
    kind, sizes = "set", f"a set has {size.mean_size:.3g} classes on average"
    if certificate.measure.kind.is_numeric:
        kind, sizes = "interval", f"the typical width is {number(size.typical_size)}"
    claim = f"at least {share} of new rows{where} fall inside their predicted {kind}"
    if sampling.group is not None or sampling.basis == "drawn":
        claim = f"the truth falls inside the predicted {kind} with a chance of at least {share} "
        claim += sampling.new_rows.rstrip(",") + where.rstrip(",")
    drawn = ", averaged over the model's random draws" * (certificate.predictor == "randomized")
    return f"{claim}{drawn}; {sizes}"


def covering_line(certificate: "Certificate") -> Lines:
    if (found := certificate.covering) is None:
        return []
    if found.is_own:
        return [("Sized by", "the model itself, and not by these rows")]
    if not certificate.measure.kind.is_numeric:
        others = f"any with a probability of {found.reach!r} or more"
        return [("Sets", f"the likeliest class, and {others}")]
    if math.isclose(found.mean_size, 2 * found.reach):
        return [("Intervals", f"the prediction ± {found.reach!r}")]
    width = f"their mean width here is {number(found.mean_size)}"
    return [("Intervals", f"the prediction ± {found.reach!r} times the row's spread; {width}")]


def answered(certificate: "Certificate") -> str:
    """The observed shares that a model with a threshold answers. Without one, nothing."""
    silent = next((claim for claim in certificate.claims if claim.kind == "abstention"), None)
    if silent is None:
        return ""
    measure, unit = certificate.measure, certificate.plan.sampling.unit
    whose = "all rows" if measure.group is None else f"an average {unit}'s rows"
    text = f"{percent(1 - silent.empirical_risk)} of {whose} here"
    is_of_a_class = measure.kind.about_one_class
    if certificate.answered is not None and (is_of_a_class or measure.group is not None):
        text += f", and {percent(certificate.answered)} of all rows"
        text += f" that count for its {measure.name}" * is_of_a_class
    return text


def _at_cutoff(measure: Quantity) -> str:
    return f"says {measure.label!r} from a score of {measure.cutoff!r} on"


def _at_most(measure: Quantity, bound: float) -> str:
    if measure.baseline is not None:
        unit = "" if measure.kind.is_graded else " points"
        better, worse = ("above", "below") if measure.merit else ("below", "above")
        if bound < 0:
            gap = measure.shown_down(-bound).rstrip("%")
            return f"is at least {gap}{unit} {better} that of {measure.baseline}"
        gap = measure.shown_up(bound).rstrip("%")
        return f"is at most {gap}{unit} {worse} that of {measure.baseline}"
    if (at_least := measure.at_least(bound)) is None:
        return f"is at most {measure.shown_up(bound)}"
    loss = "" if measure.merit else f"is at most {percent_up(bound)}, so its {measure.called} "
    return f"{loss}is at least {measure.shown_down(at_least)}"


def goal_in_words(claim: FurtherClaim, unit: str) -> tuple[str, str, str]:
    """For a further measure: what is bounded, the bound, and what was observed."""
    measure, goal = claim.measure, claim.goal or Goal("")
    what, found = (measure.merit or measure.loss).rstrip(","), _at_most(measure, claim.bound)
    seen, is_gap = measure.shown_observed(claim.empirical_risk), goal.scope == "gap"
    if is_gap:
        if measure.kind.has_complement and not measure.merit:
            what = measure.called + f" for {measure.label!r}" * measure.kind.about_one_class
        what = f"widest gap in {what} between values of `{goal.column}`"
        found = f"is at most {measure.shown_up(claim.bound)}"
        seen = measure.shown(claim.empirical_risk)
    elif goal.scope == "worst":
        what += f" at the worst value of `{goal.column}`"
    if measure.is_vacuous(claim.bound + measure.floor * is_gap):
        found = "has a vacuous bound"
    where = "" if goal.scope == "all" else f" {_extremes(claim)},"
    return what, found, f"{seen}{where} on {measure.draws(claim.n_rows, unit)}"


def _extremes(claim: FurtherClaim) -> str:
    """The slices that did worst and, for a gap, best; and those that no row speaks for."""
    names, terms = claim.evidence["names"], upper_terms(claim.evidence)
    order = sorted(range(len(terms)), key=lambda at: term_observed(terms[at]))
    found = f"for {names[order[-1]]!r}"
    found += f" against {names[order[0]]!r}" * claim.theorem.startswith("gap")
    lacking = unbounded_slices(claim.evidence)
    return found + f", and nothing for {listed_texts(lacking)}" * bool(lacking)


def unbounded_slices(evidence: Evidence) -> list[str]:
    return evidence.get("names", [])[len(upper_terms(evidence)) :]


def assumptions(certificate: "Certificate") -> tuple[str, ...]:
    theorem, original = THEOREMS[certificate.theorem], certificate.carried_from
    declared = f"As you declared, the certifying rows did not shape {theorem.holds_fixed}."
    listed = (
        *_drawn(certificate),
        *[declared] * (certificate.rows.kind == "declared"),
        *(f"As you declared, {DECLARATIONS[name]}." for name in certificate.plan.declared),
        "This run was not picked from several (other seeds, columns or settings) for its result."
        if (tried := certificate.tried) == 1
        else f"The {tried:,} choices were all fixed before any was scored on these rows.",
        *theorem.assumptions,
        *certificate.also_assumes,
        *(() if original is None else original.assumptions),
    )
    return tuple(dict.fromkeys(listed))


def _drawn(certificate: "Certificate") -> tuple[str, ...]:
    plan = certificate.plan
    if plan.strata is None or plan.sampling.basis == "drawn":
        return plan.sampling.assumptions
    return (
        f"Within each stratum of `{plan.strata}`, the {plan.sampling.unit}s are independent draws "
        "from that part of one unchanging population, in a number that was fixed beforehand.",
        f"The strata make up the whole population, and `{plan.weight}` gives their true sizes.",
        *plan.sampling.assumptions[1:],
    )


def details(certificate: "Certificate") -> Lines:
    model, theorem, budget = certificate.model, certificate.theorem, certificate.budget
    parts = ranked_parts(certificate)
    lines = [(f"Worst {p.kind}", worst_in_words(p, certificate)) for p in worst_of(parts)]
    lines += [("Scope", scope)] if (scope := left_uncovered(certificate, parts)) else []
    lines += _observed(certificate) + covering_line(certificate) + sampling_lines(certificate)
    lines += _further_lines(certificate, parts)
    lines += prior_holdout(certificate.evidence, certificate.delta)
    if (original := certificate.carried_from) is not None:
        bound = f"at most {percent_up(original.risk_bound)} at δ = {original.delta:g}"
        lines.append(("Carried from", f"{original.model.description}: {bound}"))
    lines += [
        ("Covers", f"{model.description} ({certificate.predictor}, {model.sha256[:12]})"),
        ("Rows", _use_of_rows(certificate)),
        *(("Locked", f"{name}: {text}") for name, text in locked_lines(certificate)),
        ("Theorem", THEOREMS[theorem].title),
    ]
    if items := itemised_delta(theorem, certificate.evidence, budget, certificate.share):
        lines += [("Share of δ", item) for item in items]
    elif (spent := certificate.headline.delta) < budget.delta:
        uses = [f"picking one of {certificate.tried:,}"] * (certificate.tried > 1)
        kinds = {claim.kind for claim in certificate.claims if claim.share}
        uses += ["the other measures"] * ("measure" in kinds)
        uses += ["the classes and slices"] * bool(kinds - {"measure"})
        is_all_spent = certificate.tried * sum(share for _, share in budget.shares) == 1
        uses += ["choosing the cut-off"] * (certificate.plan.cutoff == AUTO and not is_all_spent)
        rest = f"the rest paid for {' and for '.join(uses) or 'choices'}"
        lines.append(("Share of δ", f"{spent:.3g} of {budget.delta:g}; {rest}"))
    lines += [("Assumes", assumption) for assumption in certificate.assumptions]
    lines += [("Warning", warning) for warning in certificate.warnings]
    return [(heading, legible(text)) for heading, text in lines]


def locked_lines(certificate: "Certificate") -> Lines:
    if (lock := certificate.origin.lock) is None:
        return []
    blank = f"all but {lock.unlabelled:,}, and a row with no label counts as the worst case"
    return [
        ("Fingerprint", lock.fingerprint),
        ("Population", f"{lock.population.file}, with the SHA-256 {lock.population.sha256}"),
        ("Drawn", f"{counted(lock.rows, 'different row')}, with the seed {lock.seed}"),
        ("Labelled", blank if lock.unlabelled else "every drawn row"),
    ]


def as_card(certificate: "Certificate", lines: Lines, more: str = "") -> str:
    kind = "Vacuous certificate" if certificate.vacuous else "Certificate"
    return card(kind, certificate.statement, lines, proved=not certificate.vacuous, more=more)


def sampling_lines(certificate: "Certificate") -> Lines:
    """Which reading of the rows was taken, and why."""
    sampling = certificate.plan.sampling
    part = f" of {sampling.evidence}" if sampling.evidence else ""
    why = {
        "checked": f"a check{part} found no repeated people, copies or drift, which is no proof",
        "declared": "as declared with --independent",
        "named": "as named",
        "drawn": "as genbound drew them",
        "found": f"since {sampling.evidence}",
    }.get(sampling.basis)
    gap = "; " if sampling.basis == "checked" else ", "
    lines = [("Read as", f"{sampling.in_words}{gap}{why}")] if why else []
    measure, plan = certificate.measure, certificate.plan
    if plan.strata is not None:
        weight = "their sizes" if sampling.basis == "drawn" else f"`{plan.weight}`"
        lines.append(("Weighted", f"every figure weighs the strata of `{plan.strata}` by {weight}"))
    if measure.cutoff is not None:
        how = "chosen on these rows" if plan.cutoff == AUTO else "fixed beforehand"
        if plan.compares(scores=False):
            how += "; the baseline's answers are its own, at no cut-off of ours"
        lines.append(("Cut-off", f"the model {_at_cutoff(measure)}, as {how}"))
    if certificate.trend:
        figures = ", ".join(measure.shown_observed(loss) for loss in certificate.trend)
        caveat = "a diagnostic; if it moves, later periods may differ too"
        lines.append(("Trend", f"{figures} observed, from the earliest periods on ({caveat})"))
    return lines


def _observed(certificate: "Certificate") -> Lines:
    measure, unit = certificate.measure, certificate.plan.sampling.unit
    heading = THEOREMS[certificate.theorem].observed_as
    figure = amount(measure, measure.shown_observed(certificate.empirical_risk))
    observed = f"{figure} on {measure.draws(certificate.n_rows, unit)}"
    if measure.baseline is not None:
        heading = "Observed difference"
    elif measure.name != "error":
        heading = "Observed"
        observed = f"{measure.merit or measure.loss.partition(',')[0]}: {observed}"
    if (guess := certificate.constant_guess) is None:
        return [(heading, observed)]
    which = f"all {certificate.rows.certifying:,}" if counts_a_part(certificate) else "those"
    figure = measure.shown_observed(guess.error)
    text = f"{figure}{' wrong' * (measure.name == 'error')} on {which} {unit}s by "
    text += "one score for all" if measure.kind.reads_scores else f"always saying {guess.label!r}"
    if certificate.risk_bound >= guess.error:
        text += "; the bound does not show that the model is better"
    return [(heading, observed), ("Constant guess", text)]


def counts_a_part(certificate: "Certificate") -> bool:
    """Whether the observed figure is from only some of the rows that trained the model."""
    is_fewer = certificate.n_rows < certificate.rows.certifying
    return is_fewer and not THEOREMS[certificate.theorem].held_out


def _use_of_rows(certificate: "Certificate") -> str:
    rows, sampling = certificate.rows, certificate.plan.sampling
    theorem, is_fewer = THEOREMS[certificate.theorem], certificate.n_rows < rows.certifying
    use, draws = "gave" if theorem.held_out else "trained the model and gave", ""
    if sampling.group is not None:
        draws = f", as {counted(certificate.n_rows, sampling.unit)} that each count once"
        if not theorem.held_out or certificate.origin.kind == "ladder":
            draws = f"; each is a random row of its {sampling.unit}"
    elif theorem.held_out and is_fewer and certificate.measure.leaves_rows_out:
        draws = f", of which this measure concerns {certificate.n_rows:,}"
    draws += f"; {rows.unused:,} more were left out" * (rows.unused > 0)
    draws += f"; {rows.unlabelled:,} without a label were left out" * (rows.unlabelled > 0)
    if rows.seed is None or rows.fixing == 0:
        return f"all {rows.certifying:,} {use} the bound{draws}"
    seed = rows.seed if rows.given_seed is None else rows.given_seed
    how = "in order of time" if sampling.unit == "period" else f"shuffled with seed {seed}"
    return (
        f"{rows.total:,}, {how}: {rows.fixing:,} shaped {theorem.holds_fixed}, "
        f"the other {rows.certifying:,} {use} the bound{draws}"
    )


def _further_lines(certificate: "Certificate", parts: list[Part]) -> Lines:
    claims, unit = certificate.claims, certificate.plan.sampling.unit
    lines = [further_line(c, certificate) for c in claims if c.share and c.kind == "measure"]
    for part in (part for part in parts if part.is_certified):
        measure = part.measure
        name = f", {part_measure(part)}" * bool(measure.merit or len(certificate.plan.goals) > 1)
        seen = f"{_part_observed(part)} on {measure.draws(part.n_rows, unit)}"
        text = f"{part.about}{name}: {_part_bound(part)} (observed: {seen})"
        lines.append((f"By {part.kind}", text))
    if lines and parts and (holds := each_holds(certificate)):
        lines.append(("Each holds", holds))
    if lines:
        lines.append(("Together", "the headline and these bounds all hold at once"))
    alone = (c for c in claims if c.share is None and (c.goal is None or c.kind == "measure"))
    return lines + [further_line(claim, certificate) for claim in alone]


def each_holds(certificate: "Certificate") -> str:
    """For whom the bound on a part holds, where that is not plain."""
    sampling, given = certificate.plan.sampling, "given that this row lies in the class or slice"
    return "" if sampling.group is None else f"{sampling.new_rows.rstrip(',')}, {given}"


def further_line(claim: FurtherClaim, certificate: "Certificate") -> tuple[str, str]:
    measure, alone = claim.measure, "this holds on its own, not together with the headline"
    if claim.kind == "measure":
        what, found, seen = goal_in_words(claim, certificate.plan.sampling.unit)
        text = f"{what} {found} (observed: {seen})" + f"; {alone}" * (claim.share is None)
        is_shy = claim.share is None and claim.metric == "recall" and claim.bound > 0.5
        return "Also", text + "; to catch more, fit with --metric f1 or --require" * is_shy
    if claim.kind == "curve":
        found = "the report draws a floor under the ROC and precision–recall curves"
        return "Curves", f"{found}; {alone}"
    if claim.kind == "lower" and measure.merit:
        return "Upper bound", f"at most {measure.shown_up(measure.best - claim.bound)}; {alone}"
    if claim.kind == "lower":
        return "Lower bound", f"at least {measure.shown_down(claim.bound)}; {alone}"
    sampling, bound = certificate.plan.sampling, f"at most {percent_up(claim.bound)}"
    rate = f"on {bound} of new rows"
    if sampling.group is not None or sampling.basis == "drawn":
        rate = f"{sampling.new_rows} with a chance of {bound}"
    return "Abstains", f"{rate} (observed: {percent(claim.empirical_risk)}); {alone}"


def _part_observed(part: Part) -> str:
    return amount(part.measure, part.measure.shown_observed(part.observed))


def _part_bound(part: Part) -> str:
    measure = part.measure
    if measure.is_vacuous(part.bound):
        return "vacuous"
    if measure.merit or measure.baseline is not None:
        return _at_most(measure, part.bound).removeprefix("is ")
    rest = f", so {measure.called} at least {percent_down(complement(part.bound))}"
    return f"at most {measure.shown_up(part.bound)}{rest * measure.has_complement}"


def part_measure(part: Part, *, as_loss: bool = False) -> str:
    """Each class in turn is the positive one, so none is named for classes."""
    measure = part.measure
    what = (measure.loss if as_loss else measure.merit or measure.loss).rstrip(",")
    if part.kind == "class":
        what = what.partition(" for ")[0].replace("macro-", "")
    return what + " less the baseline's" * (measure.baseline is not None)


def standing(part: Part) -> str:
    """How it lies to the target. Only the upper bound is proved, so "clearly" is a diagnostic."""
    if part.target is None:
        return "clearly worse than the whole" * part.is_clearly_bad
    if part.is_clearly_bad:
        return "clearly misses the target"
    if part.is_over:
        return "misses the target here, perhaps by chance"
    return f"{'not ' * (part.bound > part.target)}proved to meet the target" * part.is_certified


def left_uncovered(certificate: "Certificate", parts: list[Part]) -> str:
    """The slices and classes of which a met target says nothing."""
    limits = dict(certificate.plan.limits)
    goals = (p.goal for p in parts if p.goal not in limits and (p.is_certified or p.is_over))
    each = dict.fromkeys("class" if g.column is None else f"`{g.column}`" for g in goals)
    return f"the target covers the whole, and not each {' or '.join(each)}" * bool(limits and each)


def worst_of(parts: list[Part]) -> list[Part]:
    """The first slice and the first class of a ranking."""
    return [*{part.kind: part for part in reversed(parts)}.values()][::-1]


def worst_in_words(part: Part, certificate: "Certificate") -> str:
    draws = part.measure.draws(part.n_rows, certificate.plan.sampling.unit)
    seen = f"{part.about}: its {part_measure(part)} is {_part_observed(part)} on {draws}"
    bound = f" (bound: {_part_bound(part)})" * part.is_certified
    return "; ".join(filter(None, [seen + bound, standing(part)]))
