"""Print the violation rate of every certifying procedure as a Markdown table."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from benchmarks.coverage.cases import CASES
from benchmarks.coverage.simulation import simulate
from genbound import InputError
from genbound.api.cluster import scheduler


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--delta", type=float, default=0.05)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="run the procedures whose name holds this text")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the trials on a Dask cluster")
    options = parser.parse_args()
    try:
        with scheduler(options.scheduler):
            return print_table(options)
    except InputError as error:
        parser.error(str(error))


def print_table(options: argparse.Namespace) -> int:
    print("| procedure | case | trials | violations | δ | mean bound | mean true risk |")
    print("|---|---|--:|--:|--:|--:|--:|")
    surprises = 0
    for case in (case for case in CASES if options.only in case.procedure):
        # A broken twin fails so often that fewer trials show it.
        trials = min(options.trials, 200) if case.broken else options.trials
        outcome = simulate(case, trials, options.delta, options.jobs)
        surprises += outcome.exceeds(options.delta) != case.broken
        situation = f"**broken twin:** {case.situation}" if case.broken else case.situation
        rate = outcome.violations / outcome.trials
        print(
            f"| {case.procedure} | {situation} | {trials:,} | {rate:.2%} "
            f"| {100 * options.delta:g}% | {outcome.mean_bound:.3f} | {outcome.mean_risk:.3f} |",
            flush=True,
        )
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
