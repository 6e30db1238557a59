"""Running genbound's parallel work on a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from joblib import ParallelBackendBase, parallel_config
from joblib.parallel import AutoBatchingMixin, SequentialBackend

from genbound.core.errors import InputError, require

CONNECT_SECONDS = 5
WORKER_SECONDS = 30


@contextmanager
def scheduler(address: str | None) -> Iterator[None]:
    """Inside the block, joblib sends its tasks to this Dask scheduler. `None` changes nothing."""
    if address is None:
        yield
        return
    distributed = require("distributed", "--scheduler", '"dask[distributed]"')
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r}; start one with `dask scheduler`, "
            "and give the address that it prints"
        ) from error
    # A task carries its model and its rows on purpose.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
    with client, require("dask", "--scheduler").config.set(quiet):
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the Dask scheduler has no workers; start some with `dask worker {address}`"
            ) from None
        with parallel_config(_Cluster(client), n_jobs=-1):
            yield


class _Cluster(AutoBatchingMixin, ParallelBackendBase):
    """A backend whose tasks can all be run again if a worker is lost.

    joblib's own Dask backend keeps large arguments on single workers, and waits for ever on a
    task that a worker could not unpickle or did not survive.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.pending: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # With one job, joblib would run the tasks here.
        return 1 if n_jobs == 1 else max(2, sum(self.client.nthreads().values()))

    def get_nested_backend(self) -> tuple[Any, None]:
        return SequentialBackend(nesting_level=1), None

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        # As bytes, the task needs no library on the scheduler.
        task = require("cloudpickle", "--scheduler").dumps(func)
        future = self.client.submit(lambda task: pickle.loads(task)(), task, pure=False)
        self.pending.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        self.pending.discard(future)
        try:
            return future.result()
        except ModuleNotFoundError as error:
            raise InputError(
                f"a Dask worker lacks the module {error.name}; install it on every worker"
            ) from error
        except require("distributed", "--scheduler").KilledWorker as error:
            raise InputError(
                "every Dask worker that took a task died; give the workers more memory"
            ) from error
        except CancelledError as error:
            raise InputError("the Dask scheduler went away; restart it and run again") from error

    def abort_everything(self, ensure_ready: bool = True) -> None:
        abandoned, self.pending = list(self.pending), set()
        if self.client.status == "running":
            self.client.cancel(abandoned)
