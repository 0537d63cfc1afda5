"""Code for the peers' environment, where Ultralytics is. Importing it keeps that offline."""

import os
import sys

os.environ.update(ORT_DISABLE_TELEMETRY="1")
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=sys.prefix)
sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF then fall back to a silent stub
