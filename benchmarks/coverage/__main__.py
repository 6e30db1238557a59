"""Print how often each procedure's claims are false, and which faults its case would catch."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from benchmarks.coverage.cases import CASES
from benchmarks.coverage.mutations import MUTATIONS, mutated
from benchmarks.coverage.simulation import DELTA, LEAKED, Case, Outcome, simulate
from genbound import InputError
from genbound.api.cluster import scheduler

_HEADINGS = ("trials", "false", "bound ×", "slack ×", "δ", "2n", "−10%", "leak", "other twin")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=3, help="a multiple of the suite's trials")
    parser.add_argument("--trials", type=int, help="the same number for every case and twin")
    parser.add_argument("--delta", type=float, default=DELTA)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the trials on a Dask cluster")
    options = parser.parse_args()
    try:
        with scheduler(options.scheduler):
            return print_table(options)
    except InputError as error:
        parser.error(str(error))


def print_table(options: argparse.Namespace) -> int:
    print(f"| case | {' | '.join(_HEADINGS)} |\n|---|--:|--:|--:|--:|---|---|---|---|---|")
    surprises = 0
    for case in CASES:
        if options.only in (name := f"{case.procedure}: {case.situation}"):
            cells, is_expected = _row(case, options)
            print(f"| {' | '.join([name, *cells])} |", flush=True)
            surprises += not is_expected
    return 1 if surprises else 0


def _row(case: Case, options: argparse.Namespace) -> tuple[list[str], bool]:
    trials = options.trials or options.times * case.trials
    outcome = simulate(case.trial, trials, options.delta, n_jobs=options.jobs)
    counted = [f"{trials:,}", f"{outcome.violations / trials:.1%}"]
    if outcome.fails:
        return [counted[0], f"**{counted[1]}**", *[""] * (len(_HEADINGS) - 2)], False
    quick, twins, is_expected = outcome.first(case.trials), {}, True
    for twin in case.twins:
        settings = options.trials or twin.trials, options.delta, twin.fault, options.jobs
        caught = simulate(twin.trial or case.trial, *settings).fails
        twins[twin.name] = "yes" if caught else "no"
        is_expected &= caught == twin.caught
    power = [f"{quick.cut:.2f}", f"{quick.slack:.2f}"]
    verdicts = [twins.pop(name, None) or _verdict(outcome, name, case) for name in MUTATIONS]
    leak = twins.pop(LEAKED, "n/a")
    others = "; ".join(name + " (**not caught**)" * (said == "no") for name, said in twins.items())
    return [*counted, *power, *verdicts, leak, others], is_expected


def _verdict(outcome: Outcome, mutation: str, case: Case) -> str:
    changed = mutated(outcome, mutation)
    before, after = ([x.claim.bound for t in o.trials for x in t] for o in (outcome, changed))
    if before == after:
        return "n/a"
    return "yes" if changed.first(case.trials).fails else "long" if changed.fails else "no"


if __name__ == "__main__":
    sys.exit(main())
