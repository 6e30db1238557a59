"""The first screen: the claim, for a reader who knows no theory."""

import re
from collections.abc import Iterator

from genbound.certificate import wording
from genbound.certificate.certificate import Certificate
from genbound.certificate.quantity import Quantity
from genbound.certificate.theorems import THEOREMS, Theorem
from genbound.core.rounding import confidence, percent, percent_up
from genbound.report.blocks import Bar, Bars, Facts, Items, Section, shortened
from genbound.report.content import Content, sentence, unit
from genbound.tables.wording import counted

_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1).)*\1""")
_ADVICE = re.compile(
    r" \(--[^)]*\)|; [^;(]*(?<!\S)--[a-z][^;]*"
    r"|(?:;|, so) (?:check|delete|empty|remove|if they are a quantity|if a spreadsheet)\b[^;]*"
)
_DEPENDENCE = {
    "row": "several rows shared one source, such as a customer",
    "declared": "new rows came from other customers than these",
    "group": "different groups shared one source, or the model had seen a group",
    "case": "different cases shared one source, such as a customer",
    "run": "rows in different runs shared one source, such as a customer",
    "period": "later periods differed from these, as after a trend or a change of season",
}


def opening(content: Content) -> Iterator[Section]:
    certificate = content.certificate
    model = "Model", shortened(certificate.model.description, 240)
    yield Section("claim", "", [Facts([*content.subject, model]), content.verdicts])
    # The terminal speaks to the author; the page's reader declared nothing.
    listed = certificate.assumptions
    assumed = (text.replace("s you declared", "s the author declared") for text in listed)
    silence = "No warning was raised about the data. That does not prove these assumptions."
    if certificate.origin.kind == "network" and certificate.plan.sampling.basis == "assumed":
        silence = "The rows were not examined for duplicates or leaks."
    warnings = Items(map(for_reviewer, certificate.warnings))
    yield Section("assumes", "It assumes", [Items(assumed), *[silence] * (not warnings)], "half")
    if warnings:
        yield Section("warnings", "Warnings", [warnings], "care")
    yield Section("bound", "The bound", [bound_chart(content)], "half")
    yield Section("reading", "How to read it", [Items(_reading(content))], "half")
    yield Section("void", "It would be void if", [Items(_voided_by(certificate))], "half")


def for_reviewer(text: str) -> str:
    """A warning without its advice on flags and files, which only the author can follow."""
    masked = _QUOTED.sub(lambda found: "_" * len(found[0]), text)
    for advice in reversed(list(_ADVICE.finditer(masked))):
        text = text[: advice.start()] + text[advice.end() :]
    return sentence(text)


def bound_chart(content: Content) -> Bars:
    certificate, measure = content.certificate, content.certificate.measure
    original, plan, rule = certificate.carried_from, certificate.plan, None
    bars = [_observed(certificate), _bound(certificate)]
    trained = next((c for c in content.diagnostics.margins if not c.held_out and 0 in c.x), None)
    if original is not None:
        bars.insert(0, _observed(original, " of the original model"))
    elif trained and not THEOREMS[certificate.theorem].observes_error:
        error = trained.y[trained.x.index(0)]  # the theorem starts from something else
        note = f"on {counted(trained.n_rows, unit(certificate))} used in training"
        bars.insert(0, Bar(Theorem.observed_as, [("observed", error)], percent(error), note))
    if (guess := (original or certificate).constant_guess) is not None:
        rows = f"{'all the' if measure.kind.goes_by_answer else 'the same'} {plan.sampling.unit}s"
        if original is not None:
            rows = "the original's rows"
        elif wording.counts_a_part(certificate):
            rows = f"all {counted(certificate.rows.certifying, unit(certificate))}"
        note = "the commonest class" if measure.name == "error" else "whatever the input"
        label, note = f"Always guessing {guess.label!r}", f"{note}, on {rows}"
        label = "One score for all" if measure.kind.reads_scores else label
        bars.append(Bar(label, [("guess", guess.error)], measure.shown(guess.error), note))
    if (limit := plan.limit_on(plan.goals[0])) is not None:
        rule = f"Target: at most {wording.as_target(measure, limit)}", limit
    axis = _loss(measure) + ", less the baseline's" * (measure.baseline is not None)
    return Bars(bars, axis, not measure.kind.is_graded, rule)


def _observed(certificate: Certificate, whose: str = "") -> Bar:
    measure, theorem = certificate.measure, THEOREMS[certificate.theorem]
    label = theorem.observed_as
    note = f"on {measure.draws(certificate.n_rows, unit(certificate))}"
    if certificate.carried_from is not None:
        label, note = "Observed disagreement", f"between the two models, {note}"
    elif not theorem.observes_error:
        label = f"Observed: {label.removeprefix('Observed ').lower()}"
        note += "; the theorem starts from this"
    elif theorem.held_out:
        is_declared = certificate.rows.seed is None
        note += " declared as unseen" if is_declared else " unseen in training"
    else:
        note += " used in training"
    if measure.baseline is not None:
        label = "Observed difference from the baseline"
    elif measure.name != "error":
        label = f"Observed {_loss(measure)}"
    text = wording.amount(measure, measure.shown(certificate.empirical_risk))
    return Bar(label + whose, [("observed", certificate.empirical_risk)], text, note)


def _bound(certificate: Certificate) -> Bar:
    measure, bound, where = certificate.measure, certificate.risk_bound, "on new data"
    if measure.group is not None or certificate.origin.lock is not None:
        where = certificate.plan.sampling.new_rows.rstrip(",")
    text = wording.amount(measure, measure.shown_up(bound))
    if certificate.vacuous:
        return Bar(f"Bound {where}", [("vacuous", bound)], text, "vacuous")
    parts, note = [("proved", bound)], f"with {confidence(certificate.delta)} confidence"
    if (original := certificate.carried_from) is not None:
        parts = [("proved", original.risk_bound), ("allowance", bound - original.risk_bound)]
        note = f"the original's {percent_up(original.risk_bound)} plus an allowance"
    return Bar(f"Proved bound {where}", parts, f"≤ {text}", note)


def _loss(measure: Quantity) -> str:
    """Without the clause on its cap. That is cut before a user's label is put in."""
    return re.sub(r",( [^,]*\{cap.*)?$", "", measure.kind.wording).format(**vars(measure))


def _reading(content: Content) -> Iterator[str]:
    """What the picture means, a sentence at a time."""
    certificate, measure = content.certificate, content.certificate.measure
    if certificate.vacuous:
        yield "The bound is the worst value possible, which was known without any data."
        return
    if unit(certificate) == "image":
        yield "A row is one image."
    if measure.baseline is not None and certificate.risk_bound < 0:
        yield "The bound is below zero, so this model is proved better than the baseline."
    elif measure.baseline is not None:
        yield (
            "The bound is not below zero, so this model is not shown to be better than the "
            "baseline. It may be worse, by as much as the bound."
        )
    if (beats := content.beats_guess) is not None:
        doubt = ", so it does not show that the model is useful" * (not beats)
        yield f"The bound is {'no ' * (not beats)}lower than what a constant guess scored{doubt}."
    if (caveat := measure.kind.caveat) is not None:
        yield caveat.format(label=str(measure.label), cap=measure.cap)
    yield from (f"{name}: {text}." for name, text in wording.sampling_lines(certificate))
    if certificate.carried_from is not None:
        yield (
            "No labels were used for this model: it inherits the original's bound, plus an "
            "allowance for the rows on which the two differ."
        )
    if certificate.predictor == "randomized":
        yield "The model draws at random; the bound covers no single fixed draw."
    draw = certificate.plan.sampling.unit
    whose = "these rows" if draw == "row" else f"an average {draw}'s rows"
    for share in (percent(c.empirical_risk) for c in certificate.claims if c.kind == "abstention"):
        covered = "the bound covers only those that it answers"
        yield f"It declined to answer {share} of {whose}, and {covered}."
    sure, chance = confidence(certificate.delta), percent_up(certificate.delta)
    yield (
        f"{sure} confidence means that at most {chance} of such checks, each on a fresh sample, "
        "would make a false claim."
    )


def _voided_by(certificate: Certificate) -> Iterator[str]:
    plan, sampling = certificate.plan, certificate.plan.sampling
    if certificate.origin.lock is not None:
        yield "a label were false, or had been copied from the prediction"
        yield "the lock had been made, or picked from several, by someone who knew the labels"
        yield "it were read as a claim on rows that are unlike the locked population"
    else:
        yield f"new data came from another {'time, ' * (sampling.unit != 'period')}place or process"
        yield _DEPENDENCE["declared" if sampling.basis == "declared" else sampling.unit]
        if wording.EVEN_CLASSES in certificate.assumptions:
            yield "it were read as a claim on rows whose classes are not equally common"
        elif not (plan.ignores_class_shares or plan.strata):
            yield "the rows had been balanced, oversampled or picked by hand"
        if certificate.rows.kind == "declared":
            yield f"these rows had shaped {THEOREMS[certificate.theorem].holds_fixed}"
        if plan.strata is not None:
            yield "the weights were not the strata's true sizes, or a stratum were missing"
        more = f"more than {certificate.tried:,} choices had been tried on the same rows"
        yield (
            "this were the best of several runs on the same rows"
            if certificate.tried == 1
            else more
        )
        yield "an input were only known after the outcome"
    yield "the model were changed"
