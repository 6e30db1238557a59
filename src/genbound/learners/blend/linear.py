"""Logistic or linear regression, the one member that every table gets."""

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from genbound.core.arrays import Floats, Singles
from genbound.learners.blend.network import Layer, Networks
from genbound.learners.blend.pooling import best_of
from genbound.learners.blend.ridge import indicators
from genbound.learners.blend.training_set import Candidate, Fold, TrainingSet

_PENALTIES = 50.0, 3.0, 0.2  # strongest first: each fit starts from the one before
_ITERATIONS = 25
_FEWEST_ROWS_TO_TUNE = 40


def train_linear(data: TrainingSet) -> list[Candidate]:
    columns = data.features.view(by_rank=False)
    penalties = _PENALTIES if data.n_rows >= _FEWEST_ROWS_TO_TUNE else _PENALTIES[1:2]
    row_seconds = _ITERATIONS * len(penalties) * (len(columns) + 20) * (data.n_classes + 20) / 2e10
    affordable = int(data.work / 4 / len(data.folds) / row_seconds)
    n_rows = min(len(data.numbers), max(affordable, 1_000, 5 * data.n_classes))

    def path(fold: Fold) -> list[Singles]:
        rows = fold.others(len(data.numbers))[-n_rows:]
        numbers = data.numbers[rows, : len(columns)]
        targets = indicators(data.y[rows], data.n_classes)
        fits = [np.zeros((len(columns) + 1, data.n_classes), np.float32)]
        for penalty in penalties:
            fit = _least_squares if data.is_numeric else _fit
            fits.append(fit(numbers, targets, penalty, fits[-1]))
        return fits[1:]

    fits = np.array(data.team.map(path, data.folds))  # [fold, penalty, column or intercept, class]
    held = (data.numbers[fold.rows, : len(columns)] for fold in data.folds)
    scores = [rows @ fit[:, :-1] + fit[:, -1:] for rows, fit in zip(held, fits, strict=True)]
    unseen = np.concatenate(scores, axis=1)
    best = best_of(list(unseen), data.scored_y)
    mean = fits[:, best].mean(axis=0)
    weights = np.zeros((1, data.features.width, data.n_classes), np.float32)
    weights[0, columns] = mean[:-1]
    name = "linear regression" if data.is_numeric else "logistic regression"
    return [Candidate(name, Networks([Layer(weights, mean[-1:])]), unseen[best])]


def _least_squares(numbers: Singles, targets: Singles, penalty: float, _: Singles) -> Singles:
    fit = Ridge(penalty).fit(numbers.astype(float), targets[:, 0]) if numbers.size else None
    weights = [targets.mean()] if fit is None else np.append(fit.coef_, fit.intercept_)
    return np.array(weights, np.float32)[:, None]


def _fit(numbers: Singles, targets: Singles, penalty: float, start: Singles) -> Singles:
    """Weights, with the intercepts as their last row."""
    inputs = np.column_stack([numbers, np.ones(len(numbers), np.float32)])
    wanted = targets.T @ inputs
    penalties = np.append(np.full(numbers.shape[1], penalty), 0.01)
    # With many classes, allocating this at each step would cost more than the arithmetic.
    odds = np.empty(targets.shape[::-1], np.float32)

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(wanted.shape)
        top = np.matmul(weights.astype(np.float32), inputs.T, out=odds).max(axis=0)
        np.exp(np.maximum(np.subtract(odds, top, out=odds), -30, out=odds), out=odds)
        total = odds.sum(axis=0)
        pull = penalties * weights
        loss = (np.log(total) + top).sum(dtype=float) + ((pull / 2 - wanted) * weights).sum()
        return loss, (np.divide(odds, total, out=odds) @ inputs - wanted + pull).ravel()

    options = {"maxiter": _ITERATIONS, "ftol": 1e-4, "maxcor": 5}
    flat = start.T.ravel().astype(float)
    found = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(wanted.shape).T.astype(np.float32)
