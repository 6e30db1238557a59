"""Small neural networks, one for each fold, averaged."""

from itertools import pairwise
from typing import Annotated

import numpy as np

from genbound.core.arrays import Array, Floats, Rows, Singles
from genbound.core.progress import report_progress
from genbound.core.saved import Known, Saved, require
from genbound.learners.blend.features import MODERATE
from genbound.learners.blend.rowwise import product
from genbound.learners.blend.training_set import Candidate, TrainingSet, holds_numbers

_FEWEST_ROWS = 400
_FEWEST_STEPS = 100
_SIZES = (3_000, 64, 128), (8_000, 128, 256), (50_000, 128, 512), (np.inf, 128, 1_024)
"""Below so many rows, so many units in a layer and rows in a batch."""
_EPOCHS = 30
_RATE = 0.03
_MOMENTUM = 0.9
_SQUARES_MEMORY = 0.99
_SMOOTHING = 0.02
_STAGES = 5


class Layer(Saved, frozen=True):
    weights: Annotated[Singles, "n_networks n_inputs n_outputs", MODERATE]
    biases: Annotated[Singles, "n_networks n_outputs", MODERATE]


class Networks(Saved, frozen=True):
    """The mean of networks of one shape. With a single layer, a linear model."""

    layers: list[Layer]

    def scores(self, X: Floats, numbers: Singles) -> Singles:
        first, *others = self.layers
        total = np.zeros((len(numbers), self.layers[-1].biases.shape[1]), np.float32)
        for at in range(len(first.biases)):
            signal = product(numbers, first.weights[at]) + first.biases[at]
            for layer in others:
                signal = product(signal * _gate(signal), layer.weights[at]) + layer.biases[at]
            total += signal
        return total / np.float32(len(first.biases))

    def _check(self, known: Known) -> None:
        shapes = np.reshape([layer.weights.shape for layer in self.layers], (-1, 3))
        counts, inputs, outputs = shapes.T.tolist()
        joined = [known.features.width, *outputs] == [*inputs, known.n_classes]
        alike = len(set(counts)) == 1 and counts[0] > 0
        require(joined and alike, "layers", "does not lead to a score for each class")


def train_networks(data: TrainingSet) -> list[Candidate]:
    n_rows, width = data.numbers.shape
    hidden, batch = next(size for fewer_than, *size in _SIZES if n_rows < fewer_than)
    sizes = [width, hidden, hidden, data.n_classes]
    n_weights = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    step_seconds = 3e-4 + (n_weights * (batch + 3 * hidden) + 80 * batch * sum(sizes)) / 1e10
    affordable = int(1.5 * data.work / len(data.folds) / step_seconds)
    n_steps = min(affordable, int(data.effort * max(_FEWEST_STEPS, _EPOCHS * n_rows // batch)))
    if n_rows < _FEWEST_ROWS or n_steps < _FEWEST_STEPS:
        return []
    runs = [_Run(data, number, sizes, batch) for number in range(len(data.folds))]
    for stage in range(_STAGES):
        report_progress("Training neural networks", stage, _STAGES)
        data.team.map(lambda run: run.advance(n_steps // _STAGES, n_steps), runs)
    unseen = []
    for run, fold in zip(runs, data.folds, strict=True):
        unseen.append(run.forward(data.numbers[fold.rows])[0][-1])
        run.weights[0] *= run.relevance[:, None]
    weights = zip(*(run.weights for run in runs), strict=True)
    biases = zip(*(run.biases for run in runs), strict=True)
    networks = Networks(list(map(Layer, map(np.array, weights), map(np.array, biases))))
    return [Candidate("neural networks", networks, np.concatenate(unseen))]


class _Run:
    """One network in training: Muon for the hidden layers, Adam for the rest."""

    def __init__(self, data: TrainingSet, fold: int, sizes: list[int], batch: int) -> None:
        rows, random = data.folds[fold].others(len(data.numbers)), data.generator("network", fold)
        self._data, self._rows, self._batch, self._random = data, rows, batch, random
        self.weights = [
            random.standard_normal(shape, np.float32) * np.float32(0.5 / shape[0] ** 0.5)
            for shape in pairwise(sizes)
        ]
        self.biases = [np.zeros(size, np.float32) for size in sizes[1:]]
        self.relevance = np.ones(sizes[0], np.float32)
        self._parameters = [*self.weights, self.relevance, *self.biases]
        self._means = [np.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [np.zeros_like(parameter) for parameter in self._parameters]
        self._queue, self._step = rows[:0], 0
        # Few rows need more noise on the inputs, and more decay.
        self._noise = min(0.3, 10 / len(rows) ** 0.5) * (0.25 if data.is_numeric else 1)
        self._decay = min(0.3, 8 / len(rows) ** 0.5)

    def forward(self, numbers: Singles) -> tuple[list[Singles], list[Singles]]:
        """The input and each layer's output, and the slope of each hidden unit."""
        signals, slopes = [numbers * self.relevance], []
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            signal = signals[-1] @ weights
            signal += biases
            gate = _gate(signal)
            signal *= gate
            signals.append(signal)
            slopes.append(gate + 2 * signal * (1 - gate))
        return [*signals, signals[-1] @ self.weights[-1] + self.biases[-1]], slopes

    def advance(self, n_steps: int, n_planned: int) -> None:
        for _ in range(n_steps):
            while len(self._queue) < self._batch:
                self._queue = np.append(self._queue, self._random.permutation(self._rows))
            rows, self._queue = self._queue[: self._batch], self._queue[self._batch :]
            self._step += 1
            done = self._step / (n_planned + 1)
            self._update(self._gradients(rows), _RATE * min(done / 0.1, (1 - done) / 0.9))

    def _gradients(self, rows: Rows) -> list[Singles]:
        numbers = self._data.numbers[rows]
        numbers += (self._random.random(numbers.shape, np.float32) - 0.5) * (self._noise * 12**0.5)
        signals, slopes = self.forward(numbers)
        error = _loss_slopes(signals[-1], self._data.y[rows])
        error /= len(rows)
        of_weights, of_biases = [], []
        for layer in reversed(range(len(self.weights))):
            of_weights.append(signals[layer].T @ error)
            of_biases.append(error.sum(axis=0))
            error = error @ self.weights[layer].T
            error *= slopes[layer - 1] if layer else numbers
        return [*of_weights[::-1], error.sum(axis=0), *of_biases[::-1]]

    def _update(self, gradients: list[Singles], rate: float) -> None:
        moments = zip(self._parameters, gradients, self._means, self._squares, strict=True)
        for index, (parameter, gradient, mean, squares) in enumerate(moments):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            if index <= len(self.weights):
                parameter *= 1 - rate * self._decay
            if index < len(self.weights) - 1:
                direction = _orthogonalised(_MOMENTUM * mean + (1 - _MOMENTUM) * gradient)
                parameter -= rate * 0.2 * max(parameter.shape) ** 0.5 * direction
            else:
                squares += (1 - _SQUARES_MEMORY) * (gradient * gradient - squares)
                size = np.sqrt(squares / (1 - _SQUARES_MEMORY**self._step))
                parameter -= rate * mean / (size + 1e-8)


def _loss_slopes(scores: Singles, y: Array) -> Singles:
    if holds_numbers(y):  # of Huber's loss
        misses = scores - y[:, None].astype(np.float32)
        usual = 1.5 * np.abs(misses).mean() + 1e-6
        return np.clip(misses / usual, -1, 1)
    error = scores - scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(error, -50, out=error), out=error)
    error /= error.sum(axis=1, keepdims=True)
    error -= _SMOOTHING / error.shape[1]
    error[np.arange(len(y)), y] -= 1 - _SMOOTHING
    return error


def _gate(signal: Singles) -> Singles:
    """A hidden unit gives its signal times this."""
    gate = np.tanh(signal)
    gate += 1.001  # a shut gate would let momentum decay into subnormal numbers, which are slow
    gate *= 0.5
    return gate


def _orthogonalised(matrix: Singles) -> Singles:
    """`matrix` with its singular values moved near 1, by Newton–Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (float(np.linalg.norm(matrix)) + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * (gram @ gram) - 4.775 * gram) @ matrix
    return matrix
