"""Operators that reorder or repeat a tensor's elements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Shape


def _transpose(name: str, shape: Shape, perm: tuple[int, ...] | None) -> Recipe:
    return Recipe([values.distinct(shape)], {"perm": perm}, tags={"perm": name})


@generator("Transpose")
def orders(op: Op) -> Iterator[Recipe]:
    yield _transpose("omitted", shapes.BY_RANK[3], None)
    for perm in permutations(range(3)):
        yield _transpose("".join(map(str, perm)), shapes.BY_RANK[3], perm)
    yield _transpose("channels_last", shapes.BY_RANK[4], (0, 2, 3, 1))
    yield _transpose("rank6", shapes.BY_RANK[6], (5, 3, 0, 1, 4, 2))
    yield _transpose("wide_matrix", (17, 35), (1, 0))
    yield _transpose("only_ones_move", (1, 3, 1, 4), (1, 0, 3, 2))
    yield _transpose("of_vector", (5,), (0,))
    yield _transpose("of_scalar", (), None)
    yield _transpose("of_empty", (2, 0, 3), (2, 0, 1))
    for name, perm in (("repeated", (0, 0, 1)), ("too_short", (1, 0))):
        yield _transpose(name, shapes.BY_RANK[3], perm).forbidden()


def _expand(name: str, source: Shape, shape: list[int]) -> Recipe:
    return Recipe([values.distinct(source), shape], tags={"shape": name})


@generator("Expand")
def broadcasts(op: Op) -> Iterator[Recipe]:
    yield _expand("last_axis", (3, 1), [3, 4])
    yield _expand("higher_rank", (3, 1), [2, 3, 4])
    yield _expand("both_ways", (3, 1, 2), [1, 4, 1])
    yield _expand("lower_rank", (2, 3, 1), [4])
    yield _expand("unchanged", (2, 3), [2, 3])
    yield _expand("no_sizes", (2, 3), [])
    yield _expand("of_scalar", (), [2, shapes.LONG])
    yield _expand("long", (shapes.LONG,), [3, 1])
    yield _expand("scalar_to_scalar", (), [])
    yield _expand("one_to_zero", (2, 1), [2, 0])
    yield _expand("of_empty", (0, 1), [1, 3])
    yield _expand("mismatched", (2, 3), [2, 4]).forbidden()


def _tile(name: str, shape: Shape, repeats: list[int]) -> Recipe:
    return Recipe([values.distinct(shape), repeats], tags={"repeats": name})


@generator("Tile", versions=[6, 13])
def repeats(op: Op) -> Iterator[Recipe]:
    yield _tile("every_axis", (3, 13), [3, 2])
    yield _tile("first_axis", (2, 3, 2), [2, 1, 1])
    yield _tile("middle_axis", (2, 3, 2), [1, 3, 1])
    yield _tile("last_axis", (2, 3, 2), [1, 1, 3])
    yield _tile("once", (2, 3), [1, 1])
    yield _tile("zero_times", (2, 3), [2, 0])
    yield _tile("of_scalar", (), [])
    yield _tile("of_empty", (0, 3), [2, 2])
    yield _tile("rank6", shapes.BY_RANK[6], [1, 2, 1, 2, 3, 1])
    yield _tile("too_few", (2, 3), [2]).forbidden()


@generator("Tile", versions=[1])
def along_one_axis(op: Op) -> Iterator[Recipe]:
    for axis in range(3):
        for tiles in (2, 1):
            data = values.distinct(shapes.BY_RANK[3])
            yield Recipe([data], {"tiles": tiles, "axis": axis})


@generator("DepthToSpace", "SpaceToDepth", planning="plain")
def large_blocks(op: Op) -> Iterator[Recipe]:
    for mode in op.choices("mode", "DCR", "CRD"):
        for size in (4, 8, 17):
            deep, wide = (1, 3 * size * size, 2, 3), (1, 3, 2 * size, 3 * size)
            data = values.distinct(deep if op.name == "DepthToSpace" else wide)
            yield Recipe([data], {"blocksize": size, "mode": mode})


@generator("DepthToSpace", "SpaceToDepth")
def blocks(op: Op) -> Iterator[Recipe]:
    # Batch, channels, rows and columns, counted in blocks.
    layouts = {"plain": (3, 5, 3, 7), "one_block": (1, 1, 1, 1), "no_batch": (0, 2, 1, 2)}
    for mode in op.choices("mode", "DCR", "CRD"):
        for size in (2, 3, 1):
            for name, (batch, channels, rows, columns) in layouts.items():
                if op.name == "DepthToSpace":
                    shape = (batch, channels * size * size, rows, columns)
                else:
                    shape = (batch, channels, rows * size, columns * size)
                attributes = {"blocksize": size, "mode": mode}
                data = values.distinct(shape)
                recipe = Recipe(
                    [data.wide() if name == "plain" else data], attributes, {"shape": name}
                )
                # Pairs alone may give a type only blocks on which the modes agree.
                yield replace(recipe, every_type=name == "plain" and size == 2)
    yield Recipe(
        [values.distinct((1, 6, 3, 4))],
        {"blocksize": 2},
        tags={"shape": "indivisible"},
        kind="invalid",
    )
