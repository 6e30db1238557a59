"""Independent tasks, run wherever joblib has been told to run them."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, delayed

from genbound.core.errors import check_setting
from genbound.core.progress import report_progress

T = TypeVar("T")


def check_jobs(n_jobs: object) -> None:
    holds = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    check_setting("n_jobs", n_jobs, holds, "a number of workers, or -1 for all cores")


def run_tasks(
    stage: str, tasks: Iterable[Callable[[], T]], total: int, n_jobs: int | None, **hints: Any
) -> list[T]:
    """The tasks' results, in order. `hints` are for joblib.

    Each task holds its own data. joblib's Dask backend would move a large argument to one worker,
    and lose it with that worker.
    """
    check_jobs(n_jobs)
    results, run = [], Parallel(n_jobs, return_as="generator", **hints)
    for result in run(delayed(task)() for task in tasks):
        results.append(result)
        report_progress(stage, len(results), total)
    return results
