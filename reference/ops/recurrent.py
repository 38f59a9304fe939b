"""RNN, GRU and LSTM.

Before version 7 the equations leave out the transpose of R. They are read here as in version 7.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Invalid, implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    cancellation_slack,
    widen,
)
from onnx_conformance.reference.bounds.tracked import Tracked, concatenate, stack

Activation = Callable[[Tracked], Tracked]
State = Sequence[Tracked]  # H, and for an LSTM also C
Step = Callable[[Tracked, State], State]

# For each direction, whether it runs backwards. "foward" is GRU-1's misspelt default.
_BACKWARDS = {"forward": [False], "foward": [False], "reverse": [True]}
_BACKWARDS["bidirectional"] = [False, True]


def _leaky_relu(x: Tracked, alpha: float) -> Tracked:
    return x.monotonic(lambda x: np.where(x >= 0, x, alpha * x), 2 * ARITHMETIC_ULPS)


def _thresholded_relu(x: Tracked, alpha: float) -> Tracked:
    return x.monotonic(lambda x: np.where(x >= alpha, x, 0), 0)


def _affine(x: Tracked, alpha: float, beta: float) -> Tracked:
    return x.constant(alpha) * x + x.constant(beta)


def _scaled_tanh(x: Tracked, alpha: float, beta: float) -> Tracked:
    return x.constant(alpha) * (x.constant(beta) * x).tanh()


def _elu(x: Tracked, alpha: float) -> Tracked:
    return x.saturating(lambda x: np.where(x >= 0, x, alpha * np.expm1(x)))


def _softsign(x: Tracked) -> Tracked:
    return x.monotonic(lambda x: x / (1 + np.abs(x)), ARITHMETIC_ULPS + DIVISION_ULPS)


# Each function, with its parameters and their defaults. None stands for no default.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tracked], dict[str, float | None]]] = {
    "Relu": (lambda x: x.clip(0, np.inf), {}),
    "Tanh": (Tracked.tanh, {}),
    "Sigmoid": (Tracked.sigmoid, {}),
    "Affine": (_affine, {"alpha": None, "beta": None}),
    "LeakyRelu": (_leaky_relu, {"alpha": float(np.float32(0.01))}),
    "ThresholdedRelu": (_thresholded_relu, {"alpha": 1.0}),
    "ScaledTanh": (_scaled_tanh, {"alpha": None, "beta": None}),
    "HardSigmoid": (
        lambda x, alpha, beta: _affine(x, alpha, beta).clip(0, 1),
        {"alpha": float(np.float32(0.2)), "beta": 0.5},
    ),
    "Elu": (_elu, {"alpha": 1.0}),
    "Softsign": (_softsign, {}),
    "Softplus": (lambda x: x.saturating(lambda x: np.logaddexp(0, x)), {}),
}


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float], clip: float | None
) -> list[Activation]:
    """Each function consumes the next alpha and beta, if it has such a parameter."""
    unused = {"alpha": iter(alphas), "beta": iter(betas)}
    functions: list[Activation] = []
    for name in names:
        if name not in _ACTIVATIONS:
            raise Invalid(f"{name} is not one of the activation functions")
        function, defaults = _ACTIVATIONS[name]
        parameters = {key: next(unused[key], default) for key, default in defaults.items()}
        require(None not in parameters.values(), f"{name} has no default alpha or beta")
        functions.append(partial(_activate, partial(function, **parameters), clip))
    return functions


def _activate(function: Activation, clip: float | None, x: Tracked) -> Tracked:
    return function(x if clip is None else x.clip(-clip, clip))


class _Linear:
    """Products and biases as one dot product, so that the bound holds for any order of adding."""

    def __init__(self, weights: Sequence[Array], biases: Sequence[Array], batch: int) -> None:
        """Each has a row for each result. A bias has no columns if absent, and else one."""
        self._matrix = Tracked.of(np.concatenate([*weights, *biases], axis=1).T)
        columns = sum(it.shape[1] for it in biases)
        self._ones = Tracked.of(np.ones((batch, columns), weights[0].dtype))

    def __call__(self, *inputs: Tracked) -> Tracked:
        return concatenate([*inputs, self._ones], axis=1) @ self._matrix


@dataclass(frozen=True)
class _Direction:
    """One direction's weights and biases, each with its gates along the first axis."""

    index: int
    w: Array
    r: Array
    w_bias: Array
    r_bias: Array
    activations: Sequence[Activation]
    batch: int

    def gates(self, first: int, count: int) -> _Linear:
        """Xt*(W^T) + Ht-1*(R^T) + Wb + Rb, for `count` gates side by side."""
        w, r, w_bias, r_bias = (
            np.concatenate(it[first : first + count])
            for it in (self.w, self.r, self.w_bias, self.r_bias)
        )
        return _Linear([w, r], [w_bias, r_bias], self.batch)

    def part(self, joined: Tracked, first: int, count: int = 1) -> Tracked:
        """Some of the gates that stand side by side."""
        hidden = self.r.shape[1]
        return joined[:, first * hidden : (first + count) * hidden]


@dataclass(frozen=True)
class _Cell:
    gates: int
    default_activations: Sequence[str]
    step_for: Callable[[_Direction], Step]


def _layer(
    cell: _Cell,
    operands: tuple[Array, Array, Array, Array | None, Array | None],
    initial: Sequence[Array | None],
    *,
    direction: str,
    activations: Sequence[str] | None = None,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    hidden_size: int | None = None,
    layout: int = 0,
    output_sequence: int = 0,  # only says whether Y may be left out
    op: OpVersion,
) -> list[Bounded]:
    """Y, and the last value of each part of the state."""
    x, w, r, b, lengths = operands
    require(direction in _BACKWARDS, f"{direction} is not a direction")
    require(layout in (0, 1), "layout must be 0 or 1")
    require(x.ndim == w.ndim == r.ndim == 3, "X, W and R must have rank 3")
    require(all(it is None or it.ndim == 3 for it in initial), "an initial state must have rank 3")
    unspecified_if(
        clip is not None and clip <= 0, "The text has only a positive threshold to clip at."
    )
    if layout:
        x = x.swapaxes(0, 1)
        initial = [None if it is None else it.swapaxes(0, 1) for it in initial]
    steps, batch, width = x.shape
    directions = len(_BACKWARDS[direction])
    hidden = r.shape[2] if hidden_size is None else hidden_size
    rows = cell.gates * hidden
    require(w.shape == (directions, rows, width), "W has the wrong shape")
    require(r.shape == (directions, rows, hidden), "R has the wrong shape")
    require(b is None or b.shape == (directions, 2 * rows), "B has the wrong shape")
    biases = np.zeros((directions, 2 * rows, 0), x.dtype) if b is None else b[..., None]
    lengths = np.full(batch, steps) if lengths is None else lengths
    require(lengths.shape == (batch,), "sequence_lens must have shape [batch_size]")
    require(np.all((lengths >= 0) & (lengths <= steps)), "a length is outside [0, seq_length]")
    state_shape = (directions, batch, hidden)
    starts = [np.zeros(state_shape, x.dtype) if it is None else it for it in initial]
    require(all(it.shape == state_shape for it in starts), "an initial state has the wrong shape")
    unspecified_if(not lengths.all(), "The text gives a sequence of length 0 no last output value.")
    blocks = r.reshape(directions * cell.gates, hidden, hidden)
    unspecified_if(
        op.version < 7 and not np.array_equal(widen(blocks), widen(blocks).mT, equal_nan=True),
        "These equations multiply by R, and version 7 corrects that to its transpose.",
    )

    count = len(cell.default_activations)
    names = [*cell.default_activations] * directions if activations is None else activations
    require(len(names) >= count * directions, "there are too few activations")
    functions = _activations(names, activation_alpha, activation_beta, clip)

    active = (np.arange(steps)[:, None] < lengths)[..., None]
    runs = []
    for index, backwards in enumerate(_BACKWARDS[direction]):
        own_w, own_r = (it[index].reshape(cell.gates, hidden, it.shape[2]) for it in (w, r))
        w_bias, r_bias = biases[index].reshape(2, cell.gates, hidden, biases.shape[2])
        own = functions[index * count :][:count]
        step = cell.step_for(_Direction(index, own_w, own_r, w_bias, r_bias, own, batch))
        state = [Tracked.of(it[index]) for it in starts]
        runs.append(_run(step, Tracked.of(x), state, active, backwards))

    sequences, *lasts = zip(*runs, strict=True)
    slack = cancellation_slack(x.dtype)  # for approximations of a saturated gate
    y = stack(sequences, axis=1).bounded(slack=slack)
    # The text does not say what Y holds past the end of a shorter sequence.
    y = replace(y, bound=np.where(active[:, None], y.bound, np.inf))
    outputs = [y, *(stack(it).bounded(slack=slack) for it in lasts)]
    return [it.rearranged(lambda a: np.moveaxis(a, -2, 0)) for it in outputs] if layout else outputs


def _run(
    step: Step,
    x: Tracked,
    state: State,
    active: Array,
    backwards: bool,
) -> list[Tracked]:
    """One direction's hidden values at each step, and its last state."""
    times = range(x.shape[0])
    shape = (len(times), *state[0].shape)
    sequence = Tracked.of(np.zeros(shape, x.precision))
    for t in reversed(times) if backwards else times:
        updated = step(x[t], state)
        if not active[t].all():
            updated = [new.where(active[t], old) for new, old in zip(updated, state, strict=True)]
        state = updated
        sequence.exact[t], sequence.error[t] = state[0].exact, state[0].error
    return [sequence.where(active, 0), *state]


@implements("RNN", versions=[1, 7, 14, 22])
def rnn(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    *,
    op: OpVersion,
    **attributes: Any,
) -> list[Bounded]:
    def step_for(direction: _Direction) -> Step:
        gates, (f,) = direction.gates(0, 1), direction.activations
        return lambda x, state: [f(gates(x, *state))]

    cell = _Cell(1, ["Tanh"], step_for)
    return _layer(cell, (x, w, r, b, sequence_lens), [initial_h], op=op, **attributes)


@implements("GRU", versions=[1, 3, 7, 14, 22])
def gru(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    *,
    linear_before_reset: int = 0,
    op: OpVersion,
    **attributes: Any,
) -> list[Bounded]:
    def step_for(direction: _Direction) -> Step:
        f, g = direction.activations
        update_and_reset, hidden_gate = direction.gates(0, 2), direction.gates(2, 1)
        from_input = _Linear([direction.w[2]], [direction.w_bias[2]], direction.batch)
        from_state = _Linear([direction.r[2]], [direction.r_bias[2]], direction.batch)

        def step(x: Tracked, state: State) -> State:
            (h,) = state
            both = f(update_and_reset(x, h))
            update, reset = direction.part(both, 0), direction.part(both, 1)
            if linear_before_reset:
                candidate = g(from_input(x) + reset * from_state(h))
            else:
                candidate = g(hidden_gate(x, reset * h))
            return [(1 - update) * candidate + update * h]

        return step

    cell = _Cell(3, ["Sigmoid", "Tanh"], step_for)
    return _layer(cell, (x, w, r, b, sequence_lens), [initial_h], op=op, **attributes)


@implements("LSTM", versions=[1, 7, 14, 22])
def lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    initial_c: Array | None = None,
    p: Array | None = None,
    *,
    input_forget: int,
    op: OpVersion,
    **attributes: Any,
) -> list[Bounded] | list[Either]:
    require(r.ndim == 3, "R must have rank 3")
    require(p is None or p.shape == (len(r), 3 * r.shape[-1]), "P has the wrong shape")

    def step_for(derived: str | None, direction: _Direction) -> Step:
        gates, (f, g, h) = direction.gates(0, 4), direction.activations

        def step(x: Tracked, state: State) -> State:
            hidden, cell = state
            totals = gates(x, hidden)
            # Without peepholes, no gate waits for the cell, and f can take all three at once.
            opened = f(direction.part(totals, 0, 3)) if p is None else totals

            def gate(name: str, cell: Tracked) -> Tracked:
                position = "iof".index(name)
                if p is None:
                    return direction.part(opened, position)
                peephole = p[direction.index].reshape(3, -1)[position]
                return f(direction.part(totals, position) + cell * peephole)

            admit = 1 - gate("f", cell) if derived == "i" else gate("i", cell)
            keep = 1 - admit if derived == "f" else gate("f", cell)
            cell = keep * cell + admit * g(direction.part(totals, 3))
            unspecified_if(
                np.any(np.abs(cell.exact) > attributes.get("clip", np.inf)),
                "The text does not say whether `clip` applies to the cell state.",
            )
            return [gate("o", cell) * h(cell), cell]

        return step

    def outputs(derived: str | None) -> list[Bounded]:
        cell = _Cell(4, ["Sigmoid", "Tanh", "Tanh"], partial(step_for, derived))
        return _layer(
            cell, (x, w, r, b, sequence_lens), [initial_h, initial_c], op=op, **attributes
        )

    if not input_forget:
        return outputs(None)
    # The text couples the two gates, but does not say which is derived from the other.
    return [Either(pair) for pair in zip(outputs("f"), outputs("i"), strict=True)]
