"""Portable model files: ONNX, in float32 or INT8."""
