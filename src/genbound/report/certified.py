"""The further bounds: for slices and classes, for other measures, and at every cut-off."""

from collections.abc import Iterator, Sequence

import numpy as np

from genbound.bounds.curves import Bands
from genbound.certificate import wording
from genbound.certificate.certificate import Certificate
from genbound.certificate.parts import Part
from genbound.certificate.stochastic_details import prior_holdout
from genbound.core.arrays import Floats
from genbound.core.rounding import confidence, percent_down
from genbound.report.blocks import Bar, Bars, Block, Facts, Heading, Items, Line, Lines, Section
from genbound.report.content import Content, sentence, tone, unit

CERTIFIED = "Certified"
_CURVES = {"roc": "ROC curve", "pre": "Precision–recall curve"}


def further_bounds(content: Content) -> Iterator[Section]:
    certificate, parts = content.certificate, content.parts
    sure = f"with {confidence(certificate.delta)} confidence"
    together = f"These bounds and the claim all hold at once, {sure}."
    holds = wording.each_holds(certificate)
    holds = holds and f" A bound on a part holds {holds}."
    for kind, title in (("slice", "Slices"), ("class", "Classes")):
        blocks: list[Block] = []
        own = [part for part in parts if part.kind == kind]
        for goal in dict.fromkeys(part.goal for part in own):
            chart = parts_chart([p for p in own if p.goal == goal], certificate)
            blocks += [Heading(sentence(f"{chart.axis} by {goal.column or kind}")[:-1]), chart]
        if own:
            is_bounded = any(part.is_certified for part in own)
            order = (
                "The worst come first, by the evidence that they are bad. That order and the word "
                "“clearly” are diagnostics. With few rows, a bound is high even without an error."
            )
            text = f"{together}{holds} " * is_bounded + order
            yield Section(title.lower(), title, [text, *blocks], tag=CERTIFIED * is_bounded)
    measures, alone = [], prior_holdout(certificate.evidence, certificate.delta)
    for claim in certificate.claims:
        if claim.kind == "measure":
            what, bound, seen = wording.goal_in_words(claim, certificate.plan.sampling.unit)
            measures.append(f"The {what} {bound} (observed: {seen}).")
        elif claim.kind in ("lower", "abstention"):
            name, text = wording.further_line(claim, certificate)
            about = claim.measure.merit or claim.measure.loss.rstrip(",")
            if claim.goal and claim.goal.column:
                about += f" at the worst `{claim.goal.column}`"
            alone.append((name, f"{about}: " * (claim.kind == "lower") + text))
    lead = f"Each of these bounds holds on its own, {sure}." if certificate.plan.aside else together
    blocks = [lead + holds * bool(parts), Items(measures)] if measures else []
    if blocks := blocks + [Facts(alone)] * bool(alone):
        yield Section("measures", "Other bounds", blocks, tag=CERTIFIED)
    floors = (
        f"Each point of the floor is met by some cut-off. Both floors hold {sure}, on "
        "their own and not together with the other bounds."
    )
    for (key, title), curve in zip(_CURVES.items(), curves(certificate), strict=False):
        blocks = [floors, curve, Facts(_floor_points(curve, is_roc=key == "roc"))]
        yield Section(key, title, blocks, "half", CERTIFIED)


def parts_chart(parts: Sequence[Part], certificate: Certificate) -> Bars:
    """For slices or classes that share a measure."""
    first, measure, rule = parts[0], parts[0].measure, None
    if first.target is not None and len({part.target for part in parts}) == 1:
        whom = "each slice" if first.goal in dict(certificate.plan.limits) else "the whole"
        rule = (
            f"Target for {whom}: at most {wording.as_target(measure, first.target)}",
            first.target,
        )
    legend = [("proved", "proved bound"), ("mark", "observed")]
    if not first.is_certified:
        legend = [("observed", "observed; only the worst or the widest gap has a bound")]
    bars, axis = [_bar(p, certificate) for p in parts], wording.part_measure(first, as_loss=True)
    return Bars(bars, axis, not measure.kind.is_graded, rule, legend)


def _bar(part: Part, certificate: Certificate) -> Bar:
    measure, label = part.measure, "Class " * (part.kind == "class") + part.about
    observed = wording.amount(measure, measure.shown(part.observed))
    notes = [f"observed {observed} on {measure.draws(part.n_rows, unit(certificate))}"]
    drawn, text = (
        ("proved", part.bound),
        f"≤ {wording.amount(measure, measure.shown_up(part.bound))}",
    )
    if not part.is_certified:
        drawn, text = ("observed", part.observed), observed
    elif measure.is_vacuous(part.bound):
        drawn, text = ("vacuous", part.bound), "vacuous"
    elif (at_least := measure.at_least(part.bound)) is not None:
        notes.append(f"{measure.called} at least {measure.shown_down(at_least)}")
    note = "; ".join(notes + [wording.standing(part)] * bool(tone(part)))
    return Bar(label, [drawn], text, note, part.observed if part.is_certified else None, tone(part))


def curves(certificate: Certificate) -> list[Lines]:
    """Any ROC and precision–recall curves, each above a floor that holds at every cut-off."""
    if not (claim := next((one for one in certificate.claims if one.kind == "curve"), None)):
        return []
    counts = {key: value for key, value in claim.evidence.items() if key != "risk"}
    bands = Bands(**counts, delta=claim.claim.delta)
    hits, alarms = np.cumsum(bands.positives), np.cumsum(bands.negatives)
    roc = np.r_[0, alarms / alarms[-1]], np.r_[0, hits / hits[-1]]
    # Between two cut-offs, only the higher one's recall is sure.
    floor = np.r_[0, bands.false_alarms.repeat(2), 1], np.r_[0, 0, bands.recalls.repeat(2)]
    precision = hits / hits[-1], hits / (hits + alarms)
    return [
        _band(floor, roc, "false-positive rate", "recall"),
        _band(bands.precision_floor(), precision, "recall", "precision"),
    ]


def _band(floor: tuple[Floats, Floats], observed: tuple[Floats, Floats], x: str, y: str) -> Lines:
    lines = [
        Line("proved floor", "proved", floor[0].tolist(), floor[1].tolist()),
        Line("observed", "observed", observed[0].tolist(), observed[1].tolist(), dashed=True),
    ]
    return Lines(lines, x, y, is_band=True)


def _floor_points(chart: Lines, *, is_roc: bool) -> Iterator[tuple[str, str]]:
    """A few, for where the floor cannot be drawn."""
    x, y = np.array(chart.lines[0].x), np.array(chart.lines[0].y)
    for at in (0.01, 0.05, 0.1, 0.25) if is_roc else (0.25, 0.5, 0.75, 0.9):
        least = percent_down(y[x <= at if is_roc else x >= at].max(initial=0))
        yield f"{chart.x_axis} {'≤' if is_roc else '≥'} {at:.0%}", f"{chart.y_axis} ≥ {least}"
