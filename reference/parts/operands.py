"""Operands and attributes that stand for a number, a list or a type."""

from __future__ import annotations

from typing import Any

from onnx_conformance.ir.types import BY_CODE, Element
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.engine.validity import limit_size, require, unspecified_if


def single(operand: Array, name: str) -> Any:
    """Where the text asks for one element, in a tensor of any rank."""
    require(operand.size == 1, f"{name} must have a single element")
    return operand.item()


def scalar(operand: Array, name: str) -> Any:
    number = single(operand, name)
    unspecified_if(operand.ndim, f"The text asks for a scalar {name}, and examples give a vector.")
    return number


def vector(operand: Array, name: str) -> list[Any]:
    require(operand.ndim == 1, f"{name} must have rank 1")
    return operand.tolist()


def checked_shape(sizes: list[int], name: str) -> list[int]:
    """For a tensor that is about to be made."""
    require(min(sizes, default=0) >= 0, f"{name} has a negative size")
    limit_size(sizes)
    return sizes


def element_coded(code: int) -> Element:
    require(code in BY_CODE, f"there is no type {code}")
    return BY_CODE[code]
