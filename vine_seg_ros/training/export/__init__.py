"""Writes a trained network as ONNX graphs in float32, float16 and INT8."""

__all__ = ["graphs", "quantise"]
