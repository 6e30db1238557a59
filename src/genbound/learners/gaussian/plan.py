"""How much work a fit does. It follows from the table's size, never from its rows or a clock."""

from dataclasses import dataclass

MOST_COLUMNS = 2048
"""From a wider design only subsets are used."""

_EFFORTS = {"low": 0.25, "normal": 1.0, "high": 4.0}
_CELLS = 33_000_000
_SCREEN_WORK = 2.5e11  # floating-point operations, roughly


@dataclass(frozen=True)
class Stage:
    rows: int
    waves: int
    """Each gives two features of a kernel model."""
    axes: int
    steps: int
    fits: int = 1


@dataclass(frozen=True)
class Workload:
    screens: tuple[Stage, ...]
    final: Stage
    turns: int
    """How often the final posterior's axes are aligned with the risk's curvature."""
    draw_work: float
    ordering_rows: int
    uses_forest: bool


def plan_for(n: int, width: int, n_classes: int, is_linear: bool, effort: str) -> Workload:
    scale = _EFFORTS[effort]
    cells = int(_CELLS * min(scale, 2))

    def stage(rows: int, waves: int, steps: int, most_fits: int) -> Stage:
        waves = max(32, min(waves, 32_768 // n_classes))
        size = min(width, MOST_COLUMNS) + 1 if is_linear else 2 * waves
        per_row = max(size, width, 16 * n_classes, 64, (size + n_classes) * n_classes // 32)
        rows = min(rows, n, max(500, cells // per_row))
        axes = min(size, rows, int(512 * max(1, scale**0.5)))
        passes = steps * (4 * (axes + n_classes) * n_classes + 30 * axes + 1500 * n_classes)
        work = rows * (passes + 4 * size * (axes + min(width, MOST_COLUMNS)))
        work += 20 * min(rows, size) ** 3 + 500 * min(n // 25, 2000) * axes * n_classes
        return Stage(rows, waves, axes, steps, min(most_fits, int(scale * _SCREEN_WORK / work)))

    most_waves = int(512 * min(scale, 2))
    screens = [stage(3000, 64 if scale < 1 else 128, 25, int(48 * scale))]
    # The first screen's rows may be too few to show the rare errors of a large table.
    if n * scale > 20_000:
        screens.append(stage(20_000, 192, 30, int(16 * scale)))
    return Workload(
        screens=tuple(screen for screen in screens if screen.fits > 1),
        final=stage(n, min(most_waves, max(128, cells // (2 * n))), int(60 * scale**0.5), 1),
        turns=2 if scale >= 1 else 1,
        draw_work=scale * 2e10,
        ordering_rows=min(5000, max(200, 4_000_000 // max(width, 1))),
        uses_forest=scale >= 1,
    )
