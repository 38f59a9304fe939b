"""A conformance suite for ONNX runtimes, compilers and converters.

The public API is `all_versions_for`, `onnx_conformance.testing`, the adapter interface in
`onnx_conformance.backends.adapter` and the command line. Everything else is internal.
"""

from __future__ import annotations

try:
    from onnx_conformance._version import version as __version__
except ImportError:  # a checkout that has not been built
    __version__ = "0+unknown"

__all__ = ["__version__", "all_versions_for"]


def all_versions_for(op: str, *, include_deprecated: bool = False) -> list[tuple[str, int]]:
    """Every version of an operator as `("Reshape_v14", 14)`, for `parameterized.expand`.

    Raises ValueError, with the nearest match, if onnx has no such operator.
    """
    # Imported late: a backend's environment loads this file and may have no onnx.
    from onnx_conformance.errors import match_name
    from onnx_conformance.ir import schemas

    installed = schemas.installed_operators()
    return [
        (f"{found.name}_v{found.version}", found.version)
        for found in installed[match_name(op, installed, "operator")]
        if include_deprecated or not found.deprecated
    ]
