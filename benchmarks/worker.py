"""One contender in a process of its own. For each line of input, it times a burst of frames."""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks import contenders

WARM_UP = 2

folder, name, runtime, precision = sys.argv[1:]
answers, sys.stdout = sys.stdout, sys.stderr
run = (
    contenders.ours(runtime, precision)
    if name == "ours"
    else contenders.peer(Path(folder), name, runtime, precision)
)
for line in sys.stdin:
    path, trunks, count = json.loads(line)
    with np.load(path) as stored:
        image, boxes = stored["image"], stored["boxes"][:trunks]
    frames = [run(image, boxes) for _ in range(WARM_UP + count)]
    print(json.dumps(frames[WARM_UP:]), file=answers, flush=True)
