"""Model folders, and the runtimes (TensorRT, ONNX Runtime, OpenVINO, torch) that run their graphs.

To add a runtime, write a module here with the `open_network` of `protocol`, and list it in
`settings.RUNTIMES`. `selection` then tries it. Give it a case in test_contract.py.
"""

__all__ = [
    "loading",
    "model_folder",
    "onnx_metadata",
    "probe",
    "protocol",
    "selection",
    "settings",
    "tensorrt",
]
