"""Plain threads for kernels that release the GIL.

numba's own threading layers abort on concurrent use or after a fork, depending on which is
installed. A team belongs to one call of `fit` or `predict`, so it has neither problem.
"""

from collections.abc import Callable, Iterable
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Team:
    """The calling thread and `size - 1` others, which start when first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._inboxes: list[SimpleQueue[Callable[[int], None] | None]] = []
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    @classmethod
    def for_jobs(cls, n_jobs: int | None) -> Self:
        """None and -1 mean every core, -2 all but one, and so on."""
        if (n_jobs := -1 if n_jobs is None else int(n_jobs)) > 0:
            return cls(n_jobs)
        from joblib import cpu_count

        return cls(max(1, cpu_count() + 1 + n_jobs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for inbox in self._inboxes:
            inbox.put(None)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """`function` of each item, in order. The members take the items in turn."""
        results: list[Any] = list(items)
        members = max(1, min(self.size, len(results)))

        def share(member: int) -> None:
            results[member::members] = [function(item) for item in results[member::members]]

        while len(self._inboxes) < members - 1:
            self._inboxes.append(SimpleQueue())
            Thread(target=self._serve, args=(len(self._inboxes),), daemon=True).start()
        for inbox in self._inboxes[: members - 1]:
            inbox.put(share)
        share(0)
        for failure in [self._outcomes.get() for _ in range(members - 1)]:
            if failure is not None:
                raise failure
        return results

    def _serve(self, member: int) -> None:
        while (task := self._inboxes[member - 1].get()) is not None:
            try:
                task(member)
                self._outcomes.put(None)
            except BaseException as failure:
                self._outcomes.put(failure)
