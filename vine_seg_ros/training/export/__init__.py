"""Writes a trained network as ONNX graphs in float32, float16 and INT8."""
