"""Serves pip and colcon alike. The metadata is here because a [project] table crashes colcon."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "vine_seg_ros"
OPENCV = "opencv-python-headless>=4.5"
TORCH = ["torch>=2.5", "torchvision", "timm>=1.0.9", "safetensors"]
LABEL = [
    *TORCH,
    "fastapi>=0.110",
    "pillow>=10.0.1",  # transformers does not import beside Ubuntu 22.04's
    "scikit-image",
    "scipy",
    "transformers>=4.57",
    "uvicorn",
]


def files(pattern: str) -> list[str]:
    """Relative paths, as data_files wants them."""
    return sorted(map(str, Path().glob(pattern)))


setup(
    name=NAME,
    version="0.1.0",
    description="Vine trunk detection and instance masks for vineyard robots.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "models/*.*", "web/static/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch/*.launch.py")),
        (f"share/{NAME}/config", files("config/*")),
        (f"lib/{NAME}", files("scripts/nodes/*")),
    ],
    entry_points={"console_scripts": [f"vine-seg = {NAME}.cli.main:main"]},
    # Nothing here makes pip replace a robot's numpy or OpenCV; what would is an extra.
    install_requires=[
        'backports.zstd; python_version < "3.14"',
        "defusedxml",
        "lz4",
        "numpy>=1.21",
        "pillow>=9",
        "pycocotools>=2.0.7",
        "PyYAML",
        "rich",
        "rosbags>=0.11",
        "typer>=0.12",
    ],
    extras_require={
        "cpu": [OPENCV, "onnxruntime>=1.17"],
        "openvino": [OPENCV, "openvino>=2025.0"],
        "torch": [OPENCV, *TORCH],
        "train": [
            OPENCV,
            *TORCH,
            "matplotlib>=3.6",
            "onnx",
            "onnxruntime>=1.21",
            "segmentation-models-pytorch>=0.5",
        ],
        "label": [OPENCV, *LABEL],
        "cluster": ["distributed>=2024.1"],
        "test": ["hypothesis", "mcap", "psutil", "pytest"],
    },
    zip_safe=False,
)
