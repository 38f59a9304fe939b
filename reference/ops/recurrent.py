"""RNN, GRU and LSTM.

Before version 7 the equations leave out the transpose of R. They are read here as in version 7.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Invalid, implements, require
from onnx_conformance.reference.answers import Bounded, Either
from onnx_conformance.reference.numerics import ARITHMETIC_ULPS, DIVISION_ULPS, cancellation_slack
from onnx_conformance.reference.tracked import Tracked, concatenate, stack

Activation = Callable[[Tracked], Tracked]
State = Sequence[Tracked]  # H, and for an LSTM also C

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


@dataclass(frozen=True)
class _Gate:
    """One gate's weights in one direction. A bias has no columns if absent, and else one."""

    w: Array
    r: Array
    w_bias: Array
    r_bias: Array

    def __call__(self, x: Tracked, h: Tracked) -> Tracked:
        """Xt*(W^T) + Ht-1*(R^T) + Wb + Rb"""
        return _linear([x, h], [self.w, self.r, self.w_bias, self.r_bias])


def _linear(inputs: list[Tracked], weights: list[Array]) -> Tracked:
    """Products and biases as one dot product, so that the bound holds for any order of adding."""
    matrix = np.concatenate(weights, axis=1).T
    biases = len(matrix) - sum(it.shape[1] for it in inputs)
    ones = Tracked.of(np.ones((inputs[0].shape[0], biases), matrix.dtype))
    return concatenate([*inputs, ones], axis=1) @ matrix


@dataclass(frozen=True)
class _Direction:
    index: int
    gates: Sequence[_Gate]
    activations: Sequence[Activation]


@dataclass(frozen=True)
class _Cell:
    gates: int
    default_activations: Sequence[str]
    step: Callable[[_Direction, Tracked, State], State]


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
) -> list[Bounded]:
    """Y, and the last value of each part of the state."""
    x, w, r, b, lengths = operands
    require(direction in _BACKWARDS, f"{direction} is not a direction")
    require(layout in (0, 1), "layout must be 0 or 1")
    require(x.ndim == w.ndim == r.ndim == 3, "X, W and R must have rank 3")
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

    count = len(cell.default_activations)
    names = [*cell.default_activations] * directions if activations is None else activations
    require(len(names) >= count * directions, "there are too few activations")
    functions = _activations(names, activation_alpha, activation_beta, clip)

    active = (np.arange(steps)[:, None] < lengths)[..., None]
    runs = []
    for index, backwards in enumerate(_BACKWARDS[direction]):
        parts = [it.reshape(cell.gates, hidden, it.shape[1]) for it in (w[index], r[index])]
        parts += list(biases[index].reshape(2, cell.gates, hidden, biases.shape[2]))
        gates = [_Gate(*weights) for weights in zip(*parts, strict=True)]
        step = partial(cell.step, _Direction(index, gates, functions[index * count :][:count]))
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
    step: Callable[[Tracked, State], State],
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
        state = [new.where(active[t], old) for new, old in zip(updated, state, strict=True)]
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
    **attributes: Any,
) -> list[Bounded]:
    def step(direction: _Direction, x: Tracked, state: State) -> State:
        (gate,), (f,) = direction.gates, direction.activations
        return [f(gate(x, state[0]))]

    return _layer(_Cell(1, ["Tanh"], step), (x, w, r, b, sequence_lens), [initial_h], **attributes)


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
    **attributes: Any,
) -> list[Bounded]:
    def step(direction: _Direction, x: Tracked, state: State) -> State:
        (update_gate, reset_gate, gate), (f, g) = direction.gates, direction.activations
        (h,) = state
        update, reset = f(update_gate(x, h)), f(reset_gate(x, h))
        if linear_before_reset:
            recurrent = reset * _linear([h], [gate.r, gate.r_bias])
            candidate = g(_linear([x], [gate.w, gate.w_bias]) + recurrent)
        else:
            candidate = g(gate(x, reset * h))
        return [(1 - update) * candidate + update * h]

    cell = _Cell(3, ["Sigmoid", "Tanh"], step)
    return _layer(cell, (x, w, r, b, sequence_lens), [initial_h], **attributes)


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
    **attributes: Any,
) -> list[Bounded] | list[Either]:
    require(p is None or p.shape == (len(r), 3 * r.shape[-1]), "P has the wrong shape")

    def step(derived: str | None, direction: _Direction, x: Tracked, state: State) -> State:
        f, g, h = direction.activations
        hidden, cell = state

        def gate(name: str, cell: Tracked) -> Tracked:
            position = "iof".index(name)
            total = direction.gates[position](x, hidden)
            if p is not None:
                total += cell * p[direction.index].reshape(3, -1)[position]
            return f(total)

        admit = 1 - gate("f", cell) if derived == "i" else gate("i", cell)
        keep = 1 - admit if derived == "f" else gate("f", cell)
        cell = keep * cell + admit * g(direction.gates[3](x, hidden))
        return [gate("o", cell) * h(cell), cell]

    def outputs(derived: str | None) -> list[Bounded]:
        cell = _Cell(4, ["Sigmoid", "Tanh", "Tanh"], partial(step, derived))
        return _layer(cell, (x, w, r, b, sequence_lens), [initial_h, initial_c], **attributes)

    if not input_forget:
        return outputs(None)
    # The text couples the two gates, but does not say which is derived from the other.
    return [Either(pair) for pair in zip(outputs("f"), outputs("i"), strict=True)]
