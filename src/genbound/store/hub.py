"""The files of a pretrained network, from Hugging Face or a folder, known by their hash."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from genbound.core.errors import CheckFailed, InputError, refusing, require

CONFIG = "config.json"
WEIGHTS = "model*.safetensors", "model.safetensors.index.json"


class Located(NamedTuple):
    name: str
    """A name on Hugging Face, or an absolute path."""
    revision: str
    """The commit on Hugging Face; empty for a folder."""
    sha256: str
    folder: Path


class Hub(NamedTuple):
    """For one kind of network."""

    files: tuple[str, ...]
    """Those that are hashed."""
    example: str
    check_kind: Callable[[str, Path], None]
    more_files: tuple[str, ...] = ()
    """Those that a saved model no longer needs."""

    def locate(self, name: str, revision: str = "", sha256: str | None = None) -> Located:
        """With `sha256`, other files are refused."""
        if (folder := Path(name).expanduser()).is_dir():
            name, revision = str(folder.resolve()), ""
            self.check_kind(name, folder)
        else:
            if not revision:
                # The settings alone show a wrong kind of model, whose weights may be gigabytes.
                self.check_kind(name, self.download(name, "", (CONFIG,)))
            files = self.files if sha256 else (*self.files, *self.more_files)
            folder = self._cached(name, revision, sha256) or self.download(name, revision, files)
            revision = folder.name
        if not any(folder.glob(WEIGHTS[0])) or not (folder / CONFIG).is_file():
            raise InputError(
                f"the backbone {name} needs config.json and model.safetensors, since pickles are "
                f"never loaded; convert it, or name another, {self.example}"
            )
        if sha256 not in (None, found := self._digest(folder)):
            raise CheckFailed(
                f"the files of the backbone {name} are not those that were certified; restore them"
            )
        return Located(name, revision, found, folder)

    def download(self, name: str, revision: str, files: tuple[str, ...], **options: bool) -> Path:
        hub = require("huggingface_hub", "a backbone", "transformers")
        if Path(name).is_absolute() or name.startswith((".", "~")):
            raise InputError(
                f"the backbone's folder {name} does not exist; restore it or name another"
            )
        problem = f"the backbone {name} is no folder and cannot be fetched from Hugging Face"
        remedy = f"check the name, {self.example}, and the connection"
        # The client passes on the errors of its HTTP library too.
        with refusing(problem, remedy, Exception), quiet():
            wanted = {"revision": revision or None, "allow_patterns": list(files)}
            return Path(hub.snapshot_download(name, **wanted, **options))

    def _cached(self, name: str, revision: str, sha256: str | None) -> Path | None:
        """A commit never changes, so a saved model needs no connection once it was fetched."""
        if revision:
            with suppress(InputError):
                folder = self.download(name, revision, self.files, local_files_only=True)
                return folder if self._digest(folder) == sha256 else None
        return None

    def _digest(self, folder: Path) -> str:
        sha = hashlib.sha256()
        for path in sorted({path for pattern in self.files for path in folder.glob(pattern)}):
            with path.open("rb") as file:
                sha.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return sha.hexdigest()


def network_in(located: Located) -> Any:
    """No code of the network's own is run."""
    import torch

    model, report = require("transformers", "a backbone").AutoModel.from_pretrained(
        located.folder,
        trust_remote_code=False,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    # Classifiers are saved without the pooling layer, which the features never reach.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(
            f"the backbone {located.name} has no weights for {missing[0]}; name another"
        )
    return model.eval().requires_grad_(False)


@contextmanager
def quiet() -> Iterator[None]:
    """Without progress bars, or the report that the classifier's own head goes unused."""
    logging = require("transformers", "a backbone").logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
