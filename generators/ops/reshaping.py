"""Operators that change a tensor's shape and keep its elements in order, or report the shape."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Shape


@dataclass(frozen=True)
class Target:
    """A Reshape, and whether it is invalid when a zero is copied or when it is literal."""

    name: str
    source: Shape
    shape: list[int]
    invalid_if_copied: bool = False
    invalid_if_literal: bool = False


TARGETS = (
    Target("no_zero", (2, 3, 4), [4, 6]),
    Target("inferred", (3, 14), [-1, 2]),
    Target("copied_zero", (2, 3), [0, 3], invalid_if_literal=True),
    Target("copied_inner_zero", (2, 3, 4), [4, 0, 2, 1], invalid_if_literal=True),
    Target("literal_zero", (2, 0), [0, 2], invalid_if_copied=True),
    # Valid both ways, with different answers: (2, 0, 3) and (0, 0, 3).
    Target("zeros_on_empty", (2, 0), [0, 0, 3]),
    Target("zero_past_rank", (0,), [3, 0], invalid_if_copied=True),
    Target("zero_and_inferred", (2, 3, 4), [0, -1], invalid_if_literal=True),
    Target("inferred_empty", (0, 4), [-1, 2]),
    Target("to_scalar", (1, 1), []),
    Target("from_scalar", (), [1, -1]),
    Target("two_inferred", (2, 3), [-1, -1], invalid_if_copied=True, invalid_if_literal=True),
    Target("wrong_count", (2, 3), [4, 2], invalid_if_copied=True, invalid_if_literal=True),
)


@generator("Reshape")
def targets(op: Op) -> Iterator[Recipe]:
    for target in TARGETS:
        for allowzero in op.choices("allowzero", 0, 1):
            invalid = target.invalid_if_literal if allowzero else target.invalid_if_copied
            yield Recipe(
                [values.distinct(target.source)],
                {"shape": target.shape, "allowzero": allowzero},
                tags={"target": target.name},
                every_form=not invalid,
                kind="invalid" if invalid else "valid",
            )
    yield Recipe(
        [values.distinct((0, 3))],
        {"shape": [0, -1]},
        tags={"target": "inferred_beside_copied_empty"},
        kind="unspecified",
    )


@generator("Reshape")
def attention_heads(op: Op) -> Iterator[Recipe]:
    """A transformer splits and merges its heads, and leaves the batch and sequence open."""
    split = values.distinct((2, 3, 768)).named("B", "S", None)
    merged = values.distinct((2, 3, 12, 64)).named("B", "S", None, None)
    for target, data, shape in (("split", split, [0, 0, 12, 64]), ("merge", merged, [0, 0, -1])):
        yield Recipe(
            [data],
            {"shape": shape},
            tags={"target": target},
            types={"T": ["float32", "float16", "int8"]},
            every_form=True,
        )


@generator("Flatten")
def every_axis(op: Op) -> Iterator[Recipe]:
    cube = shapes.BY_RANK[3]
    for axis in (1, 0, 2, 3, *(it for it in op.axes(3) if it < 0)):
        yield Recipe([values.distinct(cube)], {"axis": axis}, tags={"shape": "rank3"})
    for name, axis in (("scalar", 0), ("long", 1), ("rank6", 3), ("empty", 1), ("empty", 2)):
        yield Recipe([values.distinct(shapes.CLASSES[name])], {"axis": axis}, tags={"shape": name})
    yield Recipe([values.distinct(cube)], {"axis": 4}, {"shape": "rank3"}, kind="invalid")


def _with_axes(name: str, shape: Shape, axes: list[int] | None) -> Recipe:
    return Recipe([values.distinct(shape)], {"axes": axes}, tags={"axes": name})


@generator("Squeeze")
def squeezed_axes(op: Op) -> Iterator[Recipe]:
    ones = (1, 3, 1, 13, 1)
    yield _with_axes("one", ones, [2])
    yield _with_axes("several", ones, [0, 4])
    yield _with_axes("unsorted", ones, [4, 0, 2])
    yield _with_axes("omitted", ones, None)
    yield _with_axes("omitted_with_none_to_remove", (2, 3), None)
    yield _with_axes("to_scalar", (1, 1), [0, 1])
    yield _with_axes("of_empty", (1, 0, 1), [2])
    yield _with_axes("not_one", ones, [1]).forbidden()
    yield _with_axes("out_of_range", ones, [5]).forbidden()
    yield _with_axes("empty", ones, []).left_open()
    if op.version >= 11:
        yield _with_axes("negative", ones, [-1, -5])


@generator("Unsqueeze")
def inserted_axes(op: Op) -> Iterator[Recipe]:
    yield _with_axes("first", (3, 13), [0])
    yield _with_axes("last", (3, 4), [2])
    yield _with_axes("several", (3, 13), [0, 2, 4])
    yield _with_axes("unsorted", (3, 4), [3, 1])
    yield _with_axes("of_scalar", (), [0, 1])
    yield _with_axes("of_empty", (0, 2), [1])
    yield _with_axes("out_of_range", (3, 4), [3]).forbidden()
    if op.version >= 11:
        yield _with_axes("negative", (3, 4), [-1, -3])
        yield _with_axes("mixed_signs", (3, 4), [-2, 0])
        yield _with_axes("repeated", (3, 4), [1, 1]).forbidden()


@generator("Shape", "Size")
def every_shape(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        yield Recipe([values.distinct(shape)], tags={"shape": name})


@generator("Shape")
def start_and_end(op: Op) -> Iterator[Recipe]:
    if op.has("start"):
        for start in (1, 0, -1, 5, -5):
            for end in (None, 2, 0, -1, 5, -5):
                yield Recipe([values.distinct(shapes.BY_RANK[3])], {"start": start, "end": end})


@generator("Identity")
def any_value(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        data = values.wrapped(values.distinct(shape), values.distinct((2,)))
        yield Recipe([data], tags={"shape": name})


@generator("Identity")
def empty_containers(op: Op) -> Iterator[Recipe]:
    param = op.spec.inputs[0].type
    for container, content, data in (
        ("seq.", "no_items", values.sequence()),
        ("optional.", "nothing", values.optional(None)),
        ("optional.seq.", "sequence_of_no_items", values.optional(values.sequence())),
    ):
        allowed = [name for name in op.types(param) if name.startswith(container)]
        yield Recipe([data], tags={"content": content}, types={param: allowed})


@generator("Identity")
def special_values(op: Op) -> Iterator[Recipe]:
    yield Recipe([values.edges((4, 4))])
