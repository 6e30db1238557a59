"""Downloading a data set from OpenML."""

import socket
import warnings
from typing import Any

from sklearn import datasets

from genbound.core.errors import first_line
from genbound.core.progress import report_progress

_SECONDS_OF_SILENCE = 30


class DownloadFailed(Exception):
    """The message is a reason to use other data."""


def download(name: str, *, as_frame: bool) -> Any:
    report_progress(f"Downloading {name} from OpenML", 0, 1)
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(before or _SECONDS_OF_SILENCE)  # scikit-learn takes no timeout
    try:
        with warnings.catch_warnings(action="ignore"):  # of each retry
            return datasets.fetch_openml(name, version=1, as_frame=as_frame, n_retries=1)
    except MemoryError:
        raise
    except Exception as error:  # a bad answer fails in gzip, json, pandas or a missing key
        cause = "an unexpected answer" if isinstance(error, LookupError) else first_line(error)
        raise DownloadFailed(f"the download from OpenML failed ({cause})") from error
    finally:
        socket.setdefaulttimeout(before)
