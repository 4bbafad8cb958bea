"""A multilayer perceptron with embeddings: the forward pass, and its gradient.

Numbers are clipped smoothly. Those with many values also pass through a learned piecewise-linear
curve of a few dimensions. Each slot has a learned vector, whose first entry also goes straight to
the logit, as do the numbers through a linear term.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.stored import stored_as

_F = np.float32
_ROWS_AT_ONCE = 512
CURVE_WIDTH = 4


@compiled
def place_on_knots(numbers: Floats, curved: Integers, knots: Floats) -> Floats:
    """Where each value lies among its knots: 2.5 is halfway from the third to the fourth."""
    places = np.empty((len(numbers), len(curved)), np.float32)
    for row in range(len(numbers)):
        for j, feature in enumerate(curved):
            value, below = numbers[row, feature], 0
            for k in range(1, knots.shape[1] - 1):
                below += value > knots[j, k]
            share = (value - knots[j, below]) / (knots[j, below + 1] - knots[j, below])
            places[row, j] = below + min(max(share, 0), 0.9999)
    return places


@compiled
def _embed(
    numbers: Floats, places: Floats, slots: Integers, steps: Floats, table: Floats
) -> Floats:
    width, size = numbers.shape[1], table.shape[1] - 1
    out = np.empty(
        (len(numbers), width + places.shape[1] * CURVE_WIDTH + slots.shape[1] * size), _F
    )
    curves = np.zeros_like(steps)
    for j in range(len(steps)):
        for k in range(1, steps.shape[1]):
            for d in range(CURVE_WIDTH):
                curves[j, k, d] = curves[j, k - 1, d] + steps[j, k - 1, d]
    middle = steps.shape[1] // 2
    for row in range(len(numbers)):
        for j in range(width):
            out[row, j] = numbers[row, j] / np.sqrt(
                _F(1) + numbers[row, j] * numbers[row, j] / _F(9)
            )
        at = width
        for j in range(places.shape[1]):
            knot = np.uint32(places[row, j])
            share = places[row, j] - _F(knot)
            for d in range(CURVE_WIDTH):
                out[row, at + d] = (
                    curves[j, knot, d] + share * steps[j, knot, d] - curves[j, middle, d]
                )
            at += CURVE_WIDTH
        for slot in slots[row]:
            for d in range(size):
                out[row, at + d] = table[slot, d]
            at += size
    return out


@compiled
def _curve_gradient(places: Floats, upstream: Floats, gradient: Floats) -> None:
    at_knot = np.zeros_like(gradient)
    gradient[:] = 0
    middle = gradient.shape[1] // 2
    for row in range(len(places)):
        for j in range(places.shape[1]):
            k = np.uint32(places[row, j])
            for d in range(CURVE_WIDTH):
                own = upstream[row, j * CURVE_WIDTH + d]
                at_knot[j, k, d] += own
                at_knot[j, middle, d] -= own
                gradient[j, k, d] += (places[row, j] - _F(k)) * own
    for j in range(len(gradient)):
        for d in range(CURVE_WIDTH):
            above = _F(0)
            for knot in range(gradient.shape[1] - 1, -1, -1):
                gradient[j, knot, d] += above
                above += at_knot[j, knot, d]


@compiled
def _activate(values: Floats, bias: Floats, smooth: bool, slopes: Floats) -> None:
    """In place. `slopes`, if it has rows, brings the dropout mask and returns the derivative.

    `smooth` has SiLU's shape, with a square root for the exponential, which would not vectorise.
    """
    for row in range(len(values)):
        own = values[row]
        for j in range(len(own)):
            own[j] += bias[j]
        if len(slopes):
            kept = slopes[row]
            for j in range(len(own)):
                x = own[j]
                root = _F(1) / np.sqrt(_F(2) + x * x)
                gate = _F(0.5) + _F(0.5) * x * root if smooth else _F(x > 0)
                own[j] = x * gate * kept[j]
                kept[j] *= gate + x * root * root * root * _F(smooth)
        elif smooth:
            for j in range(len(own)):
                own[j] *= _F(0.5) + _F(0.5) * own[j] / np.sqrt(_F(2) + own[j] * own[j])
        else:
            for j in range(len(own)):
                own[j] = max(own[j], _F(0))


_NO_SLOPES = np.zeros((0, 0), _F)


@dataclass
class Tape:
    """What the forward pass leaves for the backward pass. It starts with the dropout masks."""

    slopes: list[Floats]
    activations: list[Floats] = field(default_factory=list)


@stored_as("Network")
@dataclass(frozen=True, eq=False)
class Network:
    """A fitted network. All dense weights lie in `flat`, so that one loop updates them.

    `sizes` are the widths from the embedded input to the last hidden layer. `table` holds the
    slots' vectors, and last their squared gradients.
    """

    flat: Floats
    table: Floats
    curved: Integers
    knots: Floats
    sizes: tuple[int, ...]
    smooth: bool

    def shapes(self) -> list[tuple[int, ...]]:
        """The curves' steps; a matrix and a bias for each layer; the head; the linear term; a bias."""
        layers = [s for a, b in pairwise(self.sizes) for s in ((a, b), (b,))]
        return [
            (*self.knots.shape, CURVE_WIDTH),
            *layers,
            (self.sizes[-1],),
            (self.sizes[0],),
            (1,),
        ]

    def unpack(self, flat: Floats) -> list[Floats]:
        shapes = self.shapes()
        parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    @cached_property
    def weights(self) -> list[Floats]:
        return self.unpack(self.flat)

    def stretched(self, factor: float) -> "Network":
        network = replace(self, flat=self.flat.copy())
        for weights in network.weights[-3:]:
            weights *= factor
        return network

    def bounds(self, monotone: Sequence[int], width: int) -> Floats:
        """The least and the greatest of each weight in `flat`, for the first of `width` numbers.

        A monotone number skips the hidden layers, and its curve rises.
        """
        bounds = np.repeat(np.array([[-np.inf], [np.inf]], _F), len(self.flat), axis=1)
        least, greatest = map(self.unpack, bounds)
        for j in np.flatnonzero(monotone).tolist():
            embedded = [j]
            for curve in np.flatnonzero(self.curved == j).tolist():
                least[0][curve] = 0
                embedded += range(width + curve * CURVE_WIDTH, width + (curve + 1) * CURVE_WIDTH)
            least[1][embedded] = greatest[1][embedded] = 0
            (least if monotone[j] > 0 else greatest)[-2][embedded] = 0
        return bounds

    def places(self, inputs: Inputs) -> Floats:
        return place_on_knots(inputs.numbers, self.curved, self.knots)

    def forward(self, inputs: Inputs, places: Floats, tape: Tape | None = None) -> Floats:
        steps, *layers, head, linear, bias = self.weights
        values = _embed(inputs.numbers, places, inputs.slots, steps, self.table)
        logits = values @ linear + bias[0]
        for i in range(len(layers) // 2):
            if tape:
                tape.activations.append(values)
            values = values @ layers[2 * i]
            _activate(
                values, layers[2 * i + 1], self.smooth, tape.slopes[i] if tape else _NO_SLOPES
            )
        if tape:
            tape.activations.append(values)
        return logits + values @ head

    def backward(
        self, tape: Tape, places: Floats, errors: Floats, width: int, out: list[Floats]
    ) -> Floats:
        """Write the gradient into `out`, shaped as `weights`. Returns that of the slots' vectors."""
        _, *layers, head, linear, _ = self.weights
        out[-1][0] = errors.sum()
        np.matmul(errors, tape.activations[0], out=out[-2])
        np.matmul(errors, tape.activations[-1], out=out[-3])
        upstream: Floats = np.outer(errors, head)
        for i in reversed(range(len(layers) // 2)):
            upstream *= tape.slopes[i]
            np.matmul(tape.activations[i].T, upstream, out=out[1 + 2 * i])
            upstream.sum(axis=0, out=out[2 + 2 * i])
            upstream = upstream @ (layers[2 * i] if i else layers[0][width:]).T
        upstream += np.outer(errors, linear[width:])
        _curve_gradient(places, upstream, out[0])
        return np.ascontiguousarray(upstream[:, places.shape[1] * CURVE_WIDTH :])

    def predict(self, inputs: Inputs) -> Floats:
        if len(inputs) <= _ROWS_AT_ONCE:
            return self.forward(inputs, self.places(inputs)).astype(np.float64)
        cuts = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(inputs), _ROWS_AT_ONCE)]
        return np.concatenate(
            [self.predict(Inputs(inputs.numbers[c], inputs.slots[c])) for c in cuts]
        )
