"""Other libraries' models behind one interface, and their files."""

from genbound.adapters.base import Adapter, score_rows
from genbound.adapters.batches import labelled_batches
from genbound.adapters.libraries import adapt, load_model

__all__ = ["Adapter", "adapt", "labelled_batches", "load_model", "score_rows"]
