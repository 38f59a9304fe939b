import numpy as np
import pytest

from onnx_conformance.generators.data.values import every_pattern
from onnx_conformance.ir.types import ELEMENTS, FLOATS
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.parts.conversion import convert
from support.nodes import answers, evaluate, floats, ints

INF, NAN = np.inf, np.nan


def cast(x, type_name, version=25, **attributes):
    return evaluate("Cast", version, x, to=ELEMENTS[type_name].code, **attributes)


def assert_numbers(found, expected):
    np.testing.assert_array_equal(found.astype(np.float64), expected)


def verdict(x, type_name, actual):
    expected = answers("Cast", 25, x, to=ELEMENTS[type_name].code)
    mismatch = compare(["y"], expected, [np.array(actual, ELEMENTS[type_name].dtype)])
    return mismatch.verdict if mismatch else "pass"


@pytest.mark.parametrize(
    "name", sorted(it for it in FLOATS - {"float8e8m0"} if ELEMENTS[it].bits <= 16)
)
def test_every_tie_goes_to_the_even_pattern_and_its_neighbours_do_not(name):
    target = ELEMENTS[name]
    with np.errstate(invalid="ignore"):
        grid = every_pattern(target)[: 2 ** (target.bits - 1)].astype(np.float64)
    grid = grid[np.isfinite(grid)]
    lower, ties = np.arange(len(grid) - 1), (grid[:-1] + grid[1:]) / 2
    assert_numbers(convert(ties, target), grid[lower + lower % 2])
    assert_numbers(convert(np.nextafter(ties, 0), target), grid[:-1])
    assert_numbers(convert(-np.nextafter(ties, INF), target), -grid[1:])


def test_integers_lose_their_high_bits():
    assert cast(np.array([200], np.int16), "int8").tolist() == [-56]
    assert cast(ints([-1, 9, 2**53 + 1]), "int4").tolist() == [-1, -7, 1]
    assert cast(ints([-1]), "uint64").tolist() == [2**64 - 1]
    assert cast(ints([2**32, 0]), "bool").tolist() == [True, False]


def test_a_fraction_is_dropped():
    assert cast(floats([100.5, -1.9, 2.0**62]), "int64").tolist() == [100, -1, 2**62]


def test_float8_follows_the_tables():
    x = floats([464, 465, 1e6, -INF, NAN])
    assert_numbers(cast(x, "float8e4m3fn"), [448, 448, 448, -448, NAN])
    assert_numbers(cast(x, "float8e4m3fn", saturate=0), [448, NAN, NAN, NAN, NAN])
    assert_numbers(cast(floats([61439, 61440]), "float8e5m2", saturate=0), [57344, INF])


def test_fnuz_saturates_infinity_from_version_24():
    assert_numbers(cast(floats([INF, 1e6]), "float8e4m3fnuz", version=23), [NAN, 240])
    assert_numbers(cast(floats([INF, 1e6]), "float8e4m3fnuz", version=24), [240, 240])


@pytest.mark.parametrize(("version", "nan_is_right"), [(21, True), (24, False)])
def test_the_old_fnuz_table_and_its_examples_are_both_right(version, nan_is_right):
    fnuz = ELEMENTS["float8e4m3fnuz"]
    expected = answers("Cast", version, floats([INF]), to=fnuz.code)
    assert not compare(["Y"], expected, [floats([240]).astype(fnuz.dtype)])
    assert (not compare(["Y"], expected, [floats([NAN]).astype(fnuz.dtype)])) == nan_is_right


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [1, 2, 2]), ("down", [1, 1, 1]), ("nearest", [1, 1, 2])]
)
def test_round_modes(mode, expected):
    assert_numbers(cast(floats([1, 1.25, 1.5]), "float8e8m0", round_mode=mode), expected)


def test_float8e8m0_follows_the_table():
    x = floats([0, 1e-40, 2e38, INF, NAN])
    assert_numbers(cast(x, "float8e8m0"), [2.0**-127, 2.0**-127, 2.0**127, 2.0**127, NAN])
    assert_numbers(cast(x, "float8e8m0", saturate=0, round_mode="nearest"), [NAN] * 5)
    assert_numbers(cast(ints([2**24 + 1]), "float8e8m0"), [2**25])


def test_the_farther_neighbour_is_wrong_only_where_the_text_gives_a_rounding_rule():
    assert verdict(floats([1.006]), "bfloat16", [1]) == "imprecise"
    assert verdict(floats([1.1]), "float8e4m3fn", [1]) == "wrong"
    assert verdict(floats([1]), "bfloat16", [1.0078125]) == "wrong"


def test_strings_are_read_without_loss():
    assert cast(np.array(["9007199254740993"], object), "int64").tolist() == [2**53 + 1]
    assert_numbers(cast(np.array(["+INF", "nAn", "1E2"], object), "float16"), [INF, NAN, 100])


def test_any_spelling_that_reads_back_is_right():
    assert verdict(floats([0.5, INF]), "string", ["0.500000", "INF"]) == "pass"
    assert verdict(floats([0.5]), "string", ["0.6"]) == "wrong"
    assert verdict(floats([0.5]), "string", ["half"]) == "wrong"
    assert verdict(ints([2**53 + 1]), "string", ["9.007199254740992e15"]) == "wrong"


def test_bit_cast_is_little_endian():
    found = evaluate("BitCast", 26, np.array([1j], np.complex64), to=ELEMENTS["uint64"].code)
    assert found.tolist() == [0x3F800000 << 32]
