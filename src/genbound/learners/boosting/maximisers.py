"""arc-gv and AdaBoost*: AdaBoost with shorter steps, which raise the least margin.

Their margin is 1 − 2 × the share of the votes against a row, for any number of classes.
"""

import math
from dataclasses import dataclass

from genbound.learners.boosting.booster import Booster
from genbound.learners.boosting.ensemble import Rules, is_between
from genbound.learners.boosting.loops import Steps
from genbound.learners.boosting.rounds import WORST_ROW, WORST_VOTER
from genbound.learners.boosting.voters import Problem


class ArcGVClassifier(Booster):
    """Breiman's arc-gv. A vote shrinks as its voter's edge nears the least margin so far.

    The parameters and attributes are those of `AdaBoostClassifier`.

    >>> X, y = [[0], [1], [2]], [0, 1, 0]
    >>> print(ArcGVClassifier().fit(X, y).margins(X, y).min().round(2))
    0.33
    """

    _name = "arc-gv"

    def _steps(self, problem: Problem) -> Steps:
        return Steps(target=WORST_ROW)


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostStarClassifier(Booster):
    """Rätsch and Warmuth's AdaBoost*ν, which comes within `nu` of the best least margin.

    On n rows that takes 2 ln(n)/nu² rounds. `nu=None` is the precision that `n_estimators` rounds
    afford. The other parameters and the attributes are those of `AdaBoostClassifier`.

    >>> X, y = [[0], [1], [2]], [0, 1, 0]
    >>> print(AdaBoostStarClassifier(1000, nu=0.05).fit(X, y).margins(X, y).min() > 1 / 3 - 0.05)
    True
    """

    nu: float | None = None
    _name = "AdaBoost*"

    def _steps(self, problem: Problem) -> Steps:
        nu = self.nu or math.sqrt(2 * math.log(problem.size) / self.n_estimators)
        return Steps(target=WORST_VOTER, slack=float(nu) / 2)  # an edge is 1 − 2 × the error

    def _rules(self) -> Rules:
        holds = self.nu is None or is_between(self.nu, 0, 1)
        return super()._rules() | {"nu": (holds, "a number between 0 and 1, or None")}
