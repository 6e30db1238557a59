"""Whether labelled images can be certified, and signs that they are no independent draws."""

import numpy as np

from genbound.core.errors import InputError
from genbound.images.collection import Images

MIN_IMAGES = 10
MAX_CLASSES = 1_000

_TOO_EVEN_FOR_CHANCE = 20


def check_labelled(images: Images) -> None:
    classes = np.unique(np.asarray(images.labels))
    if len(images) < MIN_IMAGES:
        raise InputError(f"there are {len(images)} images; supply at least {MIN_IMAGES}")
    if len(classes) == 1:
        raise InputError(f"every image has the class {str(classes[0])!r}; add images of another")
    if len(classes) == len(images):
        raise InputError("no label occurs twice, so the labels name images and not classes")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"there are {len(classes):,} classes and the limit is {MAX_CLASSES:,}; merge classes"
        )


def image_warnings(images: Images) -> list[str]:
    warnings = list(images.warnings)
    classes, counts = np.unique(np.asarray(images.labels), return_counts=True)
    if counts.min() == counts.max() >= _TOO_EVEN_FOR_CHANCE:
        warnings.append(
            f"every class has exactly {counts[0]:,} images, so they were probably picked by class; "
            "the bound says nothing about a population with other shares"
        )
    spellings = {str(label).strip().casefold() for label in classes}
    if len(spellings) < len(classes):
        warnings.append("labels that differ only in case or spacing count as different classes")
    return warnings
