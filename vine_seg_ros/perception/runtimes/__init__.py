"""Model folders, and the runtimes (TensorRT, ONNX Runtime, OpenVINO, torch) that run their graphs.

To add a runtime, write a module here with a function `open_network(graph, settings)` that returns a
`protocol.Network`, and list it in `settings.RUNTIMES`. `selection` then tries it. Also:

- give setup.py an extra of its name, and scripts/setup a flag, which error messages recommend;
- if it needs a GPU, have `selection.runtimes_for` skip it where there is none;
- if it needs a graph file of its own, add that to `model_folder.SUFFIXES`;
- list its package in `doctor.machine`, give it a case in test_contract.py, and run
  scripts/write_references.py.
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
