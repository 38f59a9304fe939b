"""Released ids keep their cases. `tox -e pins` checks them all, and this a sample."""

from dataclasses import replace

import pytest

from benchmarks.pins import broken, released_pins
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case

PINS = released_pins()


def pin_at(path):
    return next(pin for pin in PINS if pin.path == path)


@pytest.mark.parametrize(
    "pin", [*PINS[::400], pin_at("PadIntoPool/11/graph")], ids=lambda it: it.path
)
def test_a_released_generator_is_unchanged(pin):
    assert broken(pin) == ""


def test_each_kind_of_change_breaks_a_pin():
    pin = pin_at("Sqrt/13/typical")
    assert "name no case" in broken(replace(pin, parameters=[*pin.parameters, "T=int8,opset=13"]))
    assert "a model or an input" in broken(replace(pin, parameters=pin.parameters[1:]))
    assert "an answer" in broken(replace(pin, floats=pin.floats + 1e-5))
    assert "a bound" in broken(replace(pin, bounds=pin.bounds + 0.01))


def test_a_recipe_that_the_reference_contradicts_is_never_scored():
    case = next(Selection.parse(["Div/14:values=by_zero"]).cases())
    assert "division by zero" in prepare(case).label.reason
    case = find_case(case.id)
    case.kind = "valid"
    with pytest.raises(ValueError, match="marked valid, but the reference finds it unspecified"):
        prepare(case)
