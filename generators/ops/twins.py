"""Which operators have twins. A row stands here only where the text fixes the twin's answer."""

from __future__ import annotations

from onnx_conformance.generators.twins import (
    BEYOND_INT32,
    NAN_ITEM,
    SPECIAL_VALUES,
    emptied,
    lengthened,
    twin,
)

OPTIMIZERS = ("Adagrad", "Adam", "Momentum")
LOSSES = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
SUMS = ("ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp")
SINCE_11 = range(11, 100)
FLOAT32 = ["float32"]
IN_FLOAT32 = {"T": FLOAT32}
FLOAT8 = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"]

# Moving data keeps NaN, the infinities, subnormals and the sign of a zero.
twin(SPECIAL_VALUES, "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
twin(SPECIAL_VALUES, "Transpose", of=["orders"])
twin(SPECIAL_VALUES, "Expand", "Tile", "DepthToSpace", "SpaceToDepth")
twin(SPECIAL_VALUES, "Concat", of=["joined"])
twin(SPECIAL_VALUES, "Compress", "CenterCropPad", "ReverseSequence", "TensorScatter")
twin(SPECIAL_VALUES, "Where", where={"shapes": "none"})
twin(SPECIAL_VALUES, "Slice", of=["forward"])
twin(SPECIAL_VALUES, "Split", of=["given_lengths", "equal_parts"], where={"axis": 0})
twin(SPECIAL_VALUES, "Pad", of=["modes", "chosen_axes"])
twin(SPECIAL_VALUES, "SequenceConstruct", "SequenceAt", "SequenceInsert", "SequenceErase")
twin(SPECIAL_VALUES, "SplitToSequence", "ConcatFromSequence")
twin(SPECIAL_VALUES, "Optional", "OptionalGetElement", where={"element": "given"})
twin(SPECIAL_VALUES, "Scan", "SequenceMap")
twin(SPECIAL_VALUES, "Loop", where={"size": "long"})
twin(SPECIAL_VALUES, "Upsample", where={"mode": "nearest"}, versions=[1, 7, 9])
twin(SPECIAL_VALUES, "Resize", of=["scaled"], where={"mode": "nearest"}, versions=[10])
twin(SPECIAL_VALUES, "Dropout", of=["not_training"], versions=[12, 13, 22])
twin(SPECIAL_VALUES, "MaxUnpool", where={"sized": True})
twin(SPECIAL_VALUES, "ArrayFeatureExtractor", "FeatureVectorizer")

# Sums and products pass NaN on, and only within its own item of the batch.
twin(NAN_ITEM, "Gemm", of=["layouts"])
twin(NAN_ITEM, "MatMul", "GroupedMatMul", "AffineGrid", *OPTIMIZERS)
twin(NAN_ITEM, "Gradient", of=["graphs", "fixed_operand"])
twin(NAN_ITEM, "Einsum", of=["several_operands"])
twin(NAN_ITEM, "CausalConvWithState", "LinearAttention", "FlexAttention", "RotaryEmbedding")
twin(NAN_ITEM, "DeformConv", where={"offsets": "fractional"})
twin(NAN_ITEM, "Attention", of=["variants", "integer_mask"], where={"cache": "none"})
twin(NAN_ITEM, "LinearRegressor", "SVMRegressor", where={"post_transform": "NONE"})
twin(NAN_ITEM, "Normalizer", where={"norm": "L2"})
twin(NAN_ITEM, "RoiAlign", where={"mode": "avg"})
twin(NAN_ITEM, *LOSSES, where={"reduction": "none"})
twin(NAN_ITEM, "Pow", of=["common_exponents"], where={"exponent": 3}, versions=[12, 13, 15])
# A transform of real input may know that some imaginary parts are zero.
twin(NAN_ITEM, "DFT", of=["resized"], where={"parts": 2, "onesided": 0})
twin(NAN_ITEM, "STFT", where={"signal": "complex"})

# NaN stays NaN on either side of a comparison, in any float type, and wherever it is sampled.
twin(NAN_ITEM, "PRelu", where={"shapes": "shared"}, versions=[1, 6])
twin(
    NAN_ITEM,
    "CastLike",
    where={"values": "exact"},
    types={"T1": [*FLOAT8, "float8e8m0"], "T2": FLOAT32},
    versions=range(19, 100),
)
twin(NAN_ITEM, "GridSample", of=["nearest"], where={"padding_mode": "border"})
twin(SPECIAL_VALUES, "IsNaN", where={"shape": "long"})

# The wide value is only copied, or compared with a small one.
twin(BEYOND_INT32, "GridSample", of=["nearest"], where={"padding_mode": "border"})
twin(BEYOND_INT32, "OneHot")
twin(BEYOND_INT32, "TreeEnsembleRegressor", where={"mode": "LEQ"}, versions=[1, 3])

# Only a crop reads `roi`, which has a type of its own. With `axes`, `sizes` leaves the batch free.
for change, region in (
    (SPECIAL_VALUES, "inside"),
    (emptied(), "of_axes"),
    (lengthened(), "of_axes"),
):
    twin(
        change.named(f"cropped_{change.name}"),
        "Resize",
        of=["cropped"],
        where={"region": region, "mode": "nearest"},
        types={"T1": FLOAT32},
        versions=range(13 if region == "inside" else 18, 100),
    )

for resized in (emptied, lengthened):
    twin(resized(-1), "OneHot")
    twin(resized(), "Tile", where={"axis": 1, "tiles": 1}, versions=[1])
    twin(resized(-1), "LabelEncoder", of=["type_pairs"], versions=[2, 4])
    twin(resized(), "Gradient", where={"graph": "mul"})
    twin(resized(), "LayerNormalization", of=["stashed"])
    twin(
        resized(),
        "Pad",
        of=["chosen_axes"],
        where={"pads": "one"},
        types=IN_FLOAT32,
        versions=range(18, 100),
    )

twin(emptied(), "Cast", "CastLike", of=["numbers", "strings"])
twin(emptied(), "Optional", "OptionalGetElement", "OptionalHasElement", where={"element": "given"})
twin(emptied(), "Resize", of=["nearest"], where={"ratio": "up"}, versions=SINCE_11)
# The function body cannot split the heads of an empty input of rank 3.
twin(emptied(), "Attention", of=["variants", "integer_mask"], where={"cache": "none", "rank": 4})
twin(emptied(), "Tanh", where={"shape": "long"}, versions=[1])
twin(emptied(), "GridSample", of=["nearest"])
twin(emptied(), "DFT", of=["resized"], types={"T1": FLOAT32})
twin(emptied(), "QuantizeLinear", "DequantizeLinear", where={"shape": "no_zero_point"})

twin(lengthened(), "Cast", "CastLike", of=["strings"], versions=range(9, 100))
twin(lengthened(), "RegexFullMatch", where={"syntax": "whole_string"})
twin(lengthened(0, [0, 2]), "GroupedMatMul", where={"groups": "one_unused"})
twin(lengthened(), "Multinomial", where={"logits": "impossible_classes", "sample_size": 1})
twin(lengthened(), *LOSSES, where={"reduction": "none"})
twin(lengthened(), "StringSplit", where={"text": "uneven"})
twin(lengthened(), "TensorScatter", where={"axis": 2, "write": "prefill"})
twin(lengthened(), "Hardmax", of=["every_axis"], where={"axis": 2})
twin(lengthened(), "Det", where={"matrix": "batch"})
twin(lengthened(), "Einsum", where={"equation": "transpose"})

# An operator's own edge recipes give its optional inputs. These leave them out.
for resized in (emptied, lengthened):
    twin(resized(), "ConvInteger", of=["zero_points"], where={"w_zero": "absent"})
    twin(resized(), "MatMulInteger", of=["zero_points"], where={"given": "neither"})
    twin(resized(), "DeformConv", where={"mask": False}, types=IN_FLOAT32)
    without_c = {"bias": "omitted", "transA": 0}
    twin(resized(), "Gemm", of=["layouts"], where=without_c, types=IN_FLOAT32, versions=SINCE_11)
    twin(resized(), "Trilu", where={"diagonal": "omitted"}, types=IN_FLOAT32)
    twin(resized(-1), "Split", of=["equal_parts"], where={"axis": 0}, types=IN_FLOAT32)
    twin(resized(-1), "SplitToSequence", where={"parts": "omitted", "axis": 0}, types=IN_FLOAT32)
twin(emptied(), "Clip", where={"bounds": "min_only"}, types=IN_FLOAT32, versions=SINCE_11)
twin(
    lengthened(-1),
    *SUMS,
    of=["chosen_axes"],
    where={"axes": "omitted"},
    types=IN_FLOAT32,
    versions=range(18, 100),
)
