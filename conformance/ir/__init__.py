"""ONNX's own vocabulary: types, values, schemas and protos. Every other layer builds on it."""
