"""Released generators that run another generator's recipes on empty, long, wide or NaN data.

Variations do this for every operator, so these are in no profile. They stay so that their ids still
name the same cases. Add nothing here.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.recipes.operator import Op
from onnx_conformance.generators.recipes.recipe import Draw, Fill, Recipe
from onnx_conformance.generators.recipes.registry import Generator, generators_for, register
from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.ir.values import Array, map_tensors

# Odd, and more than a vector register holds.
LENGTH = 37
_WITH_NAN = frozenset(
    container + name
    for name, element in ELEMENTS.items()
    if element.has_nan
    for container in ("", "seq.", "optional.", "optional.seq.")
)

TensorChange = Callable[[Draw, Array], Array]


@dataclass(frozen=True)
class Change:
    name: str  # of the derived generator
    apply: Callable[[Recipe], Recipe]

    def named(self, name: str) -> Change:
        """For an operator's second generator with the same change."""
        return replace(self, name=name)


def derive(
    change: Change,
    *names: str,
    of: Collection[str] = (),
    where: Mapping[str, Any] | None = None,
    types: Mapping[str, Collection[str]] | None = None,
    versions: Collection[int] | None = None,
) -> None:
    """Give each named operator a generator that applies `change` to its valid recipes.

    They come from the generators in `of`, or else from the first. `where` keeps those that have
    these tags or attributes, and `types` narrows their type parameters.
    """

    def recipes(op: Op) -> Iterator[Recipe]:
        written = [it for it in generators_for(op.spec) if it.planning == "paired"]
        for source in [it for it in written if it.name in of] if of else written[:1]:
            for recipe in source.recipes(op):
                params = {**recipe.attributes, **recipe.tags}
                is_chosen = all(params.get(key) == it for key, it in (where or {}).items())
                if is_chosen and _data_positions(recipe) and recipe.kind_in(op.spec) == "valid":
                    yield _narrowed(change.apply(recipe), types or {})

    for name in names:
        register(name, Generator(change.name, recipes, versions, "retired"))


def _narrowed(recipe: Recipe, types: Mapping[str, Collection[str]]) -> Recipe:
    left = {
        param: [it for it in names if it in recipe.types.get(param, names)]
        for param, names in types.items()
    }
    return replace(recipe, types={**recipe.types, **left})


def _with_changed(
    recipe: Recipe, position: int, change: TensorChange, suits: Collection[str] | None = None
) -> Recipe:
    given = recipe.inputs[position]
    source = given if isinstance(given, Fill) else values.given(given)
    if suits is None or source.suits is None:
        suits = suits or source.suits
    else:
        suits = frozenset(suits).intersection(source.suits)

    def make(draw: Draw) -> Any:
        return map_tensors(lambda tensor: change(draw, np.asarray(tensor)), source.make(draw))

    return recipe.with_input(position, replace(source, make=make, suits=suits))


def _data_positions(recipe: Recipe) -> list[int]:
    return [at for at, it in enumerate(recipe.inputs) if at in recipe.data and it is not None]


def _in_first_data(name: str, change: TensorChange, suits: Collection[str] = _WITH_NAN) -> Change:
    return Change(name, lambda it: _with_changed(it, _data_positions(it)[0], change, suits))


def _special(draw: Draw, tensor: Array) -> Array:
    special = np.array(draw.random.spread(values.special_floats(draw.element), tensor.shape))
    special.flat[::3] = np.nan
    return special


def _nan_first(draw: Draw, tensor: Array) -> Array:
    changed = tensor.copy()
    changed[:1] = np.nan
    return changed


def _beyond_int32(draw: Draw, tensor: Array) -> Array:
    changed = tensor.copy()
    changed.flat[::2] = 2**32
    return changed


# For operators that only move their data.
SPECIAL_VALUES = _in_first_data("with_special_values", _special)
# A whole item of the batch, so that what it reaches does not depend on the order of the sums.
NAN_ITEM = _in_first_data("with_nan_item", _nan_first)
# A power of two: int32 reads it as 0, but an operator that may compute in float32 keeps it.
BEYOND_INT32 = _in_first_data("beyond_int32", _beyond_int32, ["int64"])


def emptied(axis: int = 0, operands: Collection[int] = ()) -> Change:
    """One axis has no entries, in these operands or else in all the data."""
    return _resized("emptied", 0, axis, operands)


def lengthened(axis: int = 0, operands: Collection[int] = ()) -> Change:
    """One axis is long, in these operands or else in all the data. Its entries repeat."""
    return _resized("lengthened", LENGTH, axis, operands)


def _resized(name: str, size: int, axis: int, operands: Collection[int]) -> Change:
    def resize(draw: Draw, tensor: Array) -> Array:
        return tensor.take(np.arange(size), axis, mode="wrap")

    def apply(recipe: Recipe) -> Recipe:
        for position in operands or _data_positions(recipe):
            recipe = _with_changed(recipe, position, resize)
        return recipe

    return Change(name, apply)


# A row stands here only where the text fixes the answer to the changed data.

OPTIMIZERS = ("Adagrad", "Adam", "Momentum")
LOSSES = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
SUMS = ("ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp")
SINCE_11 = range(11, 100)
FLOAT32 = ["float32"]
IN_FLOAT32 = {"T": FLOAT32}
FLOAT8 = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"]

# Moving data keeps NaN, the infinities, subnormals and the sign of a zero.
derive(SPECIAL_VALUES, "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
derive(SPECIAL_VALUES, "Transpose", of=["orders"])
derive(SPECIAL_VALUES, "Expand", "Tile", "DepthToSpace", "SpaceToDepth")
derive(SPECIAL_VALUES, "Concat", of=["joined"])
derive(SPECIAL_VALUES, "Compress", "CenterCropPad", "ReverseSequence", "TensorScatter")
derive(SPECIAL_VALUES, "Where", where={"shapes": "none"})
derive(SPECIAL_VALUES, "Slice", of=["forward"])
derive(SPECIAL_VALUES, "Split", of=["given_lengths", "equal_parts"], where={"axis": 0})
derive(SPECIAL_VALUES, "Pad", of=["modes", "chosen_axes"])
derive(SPECIAL_VALUES, "SequenceConstruct", "SequenceAt", "SequenceInsert", "SequenceErase")
derive(SPECIAL_VALUES, "SplitToSequence", "ConcatFromSequence")
derive(SPECIAL_VALUES, "Optional", "OptionalGetElement", where={"element": "given"})
derive(SPECIAL_VALUES, "Scan", "SequenceMap")
derive(SPECIAL_VALUES, "Loop", where={"size": "long"})
derive(SPECIAL_VALUES, "Upsample", where={"mode": "nearest"}, versions=[1, 7, 9])
derive(SPECIAL_VALUES, "Resize", of=["scaled"], where={"mode": "nearest"}, versions=[10])
derive(SPECIAL_VALUES, "Dropout", of=["not_training"], versions=[12, 13, 22])
derive(SPECIAL_VALUES, "MaxUnpool", where={"sized": True})
derive(SPECIAL_VALUES, "ArrayFeatureExtractor", "FeatureVectorizer")

# Sums and products pass NaN on, and only within its own item of the batch.
derive(NAN_ITEM, "Gemm", of=["layouts"])
derive(NAN_ITEM, "MatMul", "GroupedMatMul", "AffineGrid", *OPTIMIZERS)
derive(NAN_ITEM, "Gradient", of=["graphs", "fixed_operand"])
derive(NAN_ITEM, "Einsum", of=["several_operands"])
derive(NAN_ITEM, "CausalConvWithState", "LinearAttention", "FlexAttention", "RotaryEmbedding")
derive(NAN_ITEM, "DeformConv", where={"offsets": "fractional"})
derive(NAN_ITEM, "Attention", of=["variants", "integer_mask"], where={"cache": "none"})
derive(NAN_ITEM, "LinearRegressor", "SVMRegressor", where={"post_transform": "NONE"})
derive(NAN_ITEM, "Normalizer", where={"norm": "L2"})
derive(NAN_ITEM, "RoiAlign", where={"mode": "avg"})
derive(NAN_ITEM, *LOSSES, where={"reduction": "none"})
derive(NAN_ITEM, "Pow", of=["common_exponents"], where={"exponent": 3}, versions=[12, 13, 15])
# A transform of real input may know that some imaginary parts are zero.
derive(NAN_ITEM, "DFT", of=["resized"], where={"parts": 2, "onesided": 0})
derive(NAN_ITEM, "STFT", where={"signal": "complex"})

# NaN stays NaN on either side of a comparison, in any float type, and wherever it is sampled.
derive(NAN_ITEM, "PRelu", where={"shapes": "shared"}, versions=[1, 6])
derive(
    NAN_ITEM,
    "CastLike",
    where={"values": "exact"},
    types={"T1": [*FLOAT8, "float8e8m0"], "T2": FLOAT32},
    versions=range(19, 100),
)
derive(NAN_ITEM, "GridSample", of=["nearest"], where={"padding_mode": "border"})
derive(SPECIAL_VALUES, "IsNaN", where={"shape": "long"})

# The wide value is only copied, or compared with a small one.
derive(BEYOND_INT32, "GridSample", of=["nearest"], where={"padding_mode": "border"})
derive(BEYOND_INT32, "OneHot")
derive(BEYOND_INT32, "TreeEnsembleRegressor", where={"mode": "LEQ"}, versions=[1, 3])

# Only a crop reads `roi`, which has a type of its own. With `axes`, `sizes` leaves the batch free.
for change, region in (
    (SPECIAL_VALUES, "inside"),
    (emptied(), "of_axes"),
    (lengthened(), "of_axes"),
):
    derive(
        change.named(f"cropped_{change.name}"),
        "Resize",
        of=["cropped"],
        where={"region": region, "mode": "nearest"},
        types={"T1": FLOAT32},
        versions=range(13 if region == "inside" else 18, 100),
    )

for resized in (emptied, lengthened):
    derive(resized(-1), "OneHot")
    derive(resized(), "Tile", where={"axis": 1, "tiles": 1}, versions=[1])
    derive(resized(-1), "LabelEncoder", of=["type_pairs"], versions=[2, 4])
    derive(resized(), "Gradient", where={"graph": "mul"})
    derive(resized(), "LayerNormalization", of=["stashed"])
    derive(
        resized(),
        "Pad",
        of=["chosen_axes"],
        where={"pads": "one"},
        types=IN_FLOAT32,
        versions=range(18, 100),
    )

derive(emptied(), "Cast", "CastLike", of=["numbers", "strings"])
derive(
    emptied(), "Optional", "OptionalGetElement", "OptionalHasElement", where={"element": "given"}
)
derive(emptied(), "Resize", of=["nearest"], where={"ratio": "up"}, versions=SINCE_11)
# The function body cannot split the heads of an empty input of rank 3.
derive(emptied(), "Attention", of=["variants", "integer_mask"], where={"cache": "none", "rank": 4})
derive(emptied(), "Tanh", where={"shape": "long"}, versions=[1])
derive(emptied(), "GridSample", of=["nearest"])
derive(emptied(), "DFT", of=["resized"], types={"T1": FLOAT32})
derive(emptied(), "QuantizeLinear", "DequantizeLinear", where={"shape": "no_zero_point"})

derive(lengthened(), "Cast", "CastLike", of=["strings"], versions=range(9, 100))
derive(lengthened(), "RegexFullMatch", where={"syntax": "whole_string"})
derive(lengthened(0, [0, 2]), "GroupedMatMul", where={"groups": "one_unused"})
derive(lengthened(), "Multinomial", where={"logits": "impossible_classes", "sample_size": 1})
derive(lengthened(), *LOSSES, where={"reduction": "none"})
derive(lengthened(), "StringSplit", where={"text": "uneven"})
derive(lengthened(), "TensorScatter", where={"axis": 2, "write": "prefill"})
derive(lengthened(), "Hardmax", of=["every_axis"], where={"axis": 2})
derive(lengthened(), "Det", where={"matrix": "batch"})
derive(lengthened(), "Einsum", where={"equation": "transpose"})

# An operator's own edge recipes give its optional inputs. These leave them out.
for resized in (emptied, lengthened):
    derive(resized(), "ConvInteger", of=["zero_points"], where={"w_zero": "absent"})
    derive(resized(), "MatMulInteger", of=["zero_points"], where={"given": "neither"})
    derive(resized(), "DeformConv", where={"mask": False}, types=IN_FLOAT32)
    without_c = {"bias": "omitted", "transA": 0}
    derive(resized(), "Gemm", of=["layouts"], where=without_c, types=IN_FLOAT32, versions=SINCE_11)
    derive(resized(), "Trilu", where={"diagonal": "omitted"}, types=IN_FLOAT32)
    derive(resized(-1), "Split", of=["equal_parts"], where={"axis": 0}, types=IN_FLOAT32)
    derive(resized(-1), "SplitToSequence", where={"parts": "omitted", "axis": 0}, types=IN_FLOAT32)
derive(emptied(), "Clip", where={"bounds": "min_only"}, types=IN_FLOAT32, versions=SINCE_11)
derive(
    lengthened(-1),
    *SUMS,
    of=["chosen_axes"],
    where={"axes": "omitted"},
    types=IN_FLOAT32,
    versions=range(18, 100),
)
