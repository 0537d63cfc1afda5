"""One contender in a process of its own. For each line of input, it times a burst of frames."""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks import stages

WARM_UP = 2

folder, name, runtime, precision = sys.argv[1:]
answers, sys.stdout = sys.stdout, sys.stderr
if name in ("ours", "other"):
    run = stages.ours(runtime, precision)
else:
    from benchmarks.contenders import peer  # another checkout may lack what this imports

    run = peer(Path(folder), name, runtime, precision)
for line in sys.stdin:
    stem, trunks, indices = json.loads(line)
    images, boxes = (np.load(f"{stem}-{each}.npy", "r") for each in ("images", "boxes"))
    frames = [
        run(np.array(images[index]), np.array(boxes[index, :trunks]))
        for index in indices[-WARM_UP:] + indices
    ]
    print(json.dumps(frames[WARM_UP:]), file=answers, flush=True)
