"""Prints what Ultralytics' own loader finds in an export. It runs in the peers' environment."""

import json
import sys
from pathlib import Path

import benchmarks.peers  # noqa: F401 (keeps Ultralytics offline)

# isort: split
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset
from ultralytics.utils.ops import xywhn2xyxy

data = check_det_dataset(str(Path(sys.argv[1], "data.yaml")), autodownload=False)
task = "segment" if sys.argv[2] == "yolo" else "detect"
labels = YOLODataset(data["train"], data=data, task=task, augment=False).labels
seen = {
    "classes": [[data["names"][int(each)] for each in label["cls"].flat] for label in labels],
    "boxes": [xywhn2xyxy(label["bboxes"], *label["shape"][::-1]).tolist() for label in labels],
    "polygons": [len(label["segments"]) for label in labels],
}
print(json.dumps(seen))
