"""`genbound.fit_images`, which can be imported without PyTorch."""

from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genbound.core.errors import InputError

if TYPE_CHECKING:
    from genbound.nn.certified import CertifiedNetwork


def fit_images(
    X: Any,
    y: Any = None,
    *,
    holdout: bool = True,
    backbone: str | PathLike[str] | None = None,
    delta: float = 0.05,
    random_state: Any = 0,
    effort: str = "normal",
    checkpoints: str | PathLike[str] | None = None,
    declare: Any = (),
    **choices: Any,
) -> "CertifiedNetwork":
    """Train a classifier on images and certify its error. Needs the extra `torch`.

    The other arguments are those of `CertifiedClassifier`, but for `loss` and those of its `fit`.

    Args:
        X: an array of images with their labels in `y`, or the path of an .npz file, an idx folder
            or a folder for each class.
        holdout: False certifies a linear head on fixed features, on the training images.
        backbone: the name of a pretrained model on Hugging Face, or its folder.
        checkpoints: a folder for work in progress, so that the same call resumes.
        **choices: of what to certify, such as `metric` or `independent`.

    Returns:
        The network with its certificate.

    Examples:
        >>> images = np.random.default_rng(0).random((60, 8, 8))
        >>> result = genbound.fit_images(images, y[:60], effort="low")
    """
    from genbound.certificate.gate import passed_gate
    from genbound.core.seeding import as_seed
    from genbound.procedures.images.fitting import ImageTraining, labelled_images
    from genbound.procedures.outside.arguments import BESIDE, Beside

    if others := sorted(BESIDE & choices.keys()):
        raise InputError(
            f"fit_images takes no {others[0]}=; fit without it, and give it to genbound.certify "
            "with the network and images that it has not seen"
        )
    plan = Beside.of(None).plan(y, delta=delta, declared=declare, **choices)
    name = None if backbone is None else fspath(backbone)
    training = ImageTraining(plan, as_seed(random_state), holdout, effort, name)
    images, file = labelled_images(X, y)
    certified, kept = training.run(images, file, None if checkpoints is None else Path(checkpoints))
    kept.discard()
    passed_gate(certified.certificate_)
    return certified
