"""A frame in, a label image out: ours against the peers, interleaved in one run."""

import json
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.contenders import OURS, PAPER, PEERS
from benchmarks.measures import OUT, peak_megabytes, print_table
from vine_seg_ros.simulation.workload import workload

PEERS_PYTHON = Path(sys.prefix, "peers", "bin", "python")
SHAPES, TRUNKS = ((480, 640), (720, 1280), (1080, 1920)), (1, 6, 30)
HEADLINE = ((720, 1280), 6)
ROUNDS, BURST = 10, 10
STAGES = ("resize and decode", "detector", "crop and paste", "segmenter", "label image")


def cpu():
    """Ours, YOLO26n-seg, YOLO11n-seg and the paper's recipe, on two threads."""
    print("Exporting the peers; the log is", OUT / "export.log", file=sys.stderr)
    with (OUT / "export.log").open("w") as log:
        subprocess.run(
            [PEERS_PYTHON, "-m", "benchmarks.peers.export"],
            cwd=OUT,
            stdout=log,
            stderr=log,
            check=True,
        )
    _race([*OURS, *PEERS], "cpu")


def gpu():
    """Ours on the fastest runtime and on torch, against the paper's recipe in eager PyTorch."""
    from vine_seg_ros.runtimes.choice import has_gpu

    if not has_gpu():
        sys.exit("There is no NVIDIA GPU.")
    _race(
        [("ours", "auto", "auto"), ("ours", "torch", "fp16"), (PAPER[0], "eager", "default")], "gpu"
    )


@contextmanager
def _worker(contender):
    python = sys.executable if contender[0] == "ours" else PEERS_PYTHON
    command = [python, "-m", "benchmarks.worker", OUT, *contender]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _burst(process, shape, trunks):
    """Between bursts a contender is stopped, so that its spinning threads cost others nothing."""
    process.send_signal(signal.SIGCONT)
    print(json.dumps([str(OUT / f"{shape[0]}.npz"), trunks, BURST]), file=process.stdin)
    frames = json.loads(process.stdout.readline())
    process.send_signal(signal.SIGSTOP)
    return frames


def _race(contenders, name):
    for shape in SHAPES:
        image, boxes = workload(shape, max(TRUNKS))
        np.savez(OUT / f"{shape[0]}.npz", image=image, boxes=boxes)
    frames = defaultdict(list)
    with ExitStack() as stack:
        workers = {each: stack.enter_context(_worker(each)) for each in contenders}
        for process in workers.values():
            _burst(process, *HEADLINE)
        memory = {each: peak_megabytes(process.pid) for each, process in workers.items()}
        for number in range(ROUNDS):
            print(f"round {number + 1} of {ROUNDS}", file=sys.stderr)
            for case, (each, process) in product(product(SHAPES, TRUNKS), workers.items()):
                # A one-stage peer does the same work however many trunks there are.
                if case[1] == HEADLINE[1] or each[0] in ("ours", PAPER[0]):
                    frames[each, case] += _burst(process, *case)
    _report(contenders, frames, memory, name)


def _label(contender):
    return (
        " ".join(contender)
        .replace(PAPER[0], "paper's recipe")
        .replace(" auto", "")
        .replace(" default", "")
    )


def _report(contenders, frames, memory, name):
    def total(contender, case, percentile=50):
        timed = frames[contender, case] or frames[contender, (case[0], HEADLINE[1])]
        return float(np.percentile([sum(each.values()) for each in timed], percentile) * 1000)

    def ratio(contender):
        same = ("ours", contender[1], "auto")
        return total(contender, HEADLINE) / total(
            same if same in contenders else contenders[0], HEADLINE
        )

    stages = {
        each: [
            float(np.median([frame.get(stage, 0) for frame in frames[each, HEADLINE]]) * 1000)
            for stage in STAGES
        ]
        for each in contenders
    }
    print_table(
        "1280×720 with 6 trunks; milliseconds. The ratio is to ours on the same runtime.",
        ["contender", "median", "99th", "ratio", *STAGES, "peak MB"],
        [
            [
                _label(each),
                total(each, HEADLINE),
                total(each, HEADLINE, 99),
                f"{ratio(each):.2f}",
                *(f"{ms:.2f}" if ms else "" for ms in stages[each]),
                round(memory[each]),
            ]
            for each in contenders
        ],
    )
    cases = list(product(SHAPES, TRUNKS))
    print_table(
        "Median (99th percentile) by frame height and trunks; milliseconds.",
        ["contender", *(f"{shape[0]}p, {trunks}" for shape, trunks in cases)],
        [
            [
                _label(each),
                *(f"{total(each, case):.1f} ({total(each, case, 99):.1f})" for case in cases),
            ]
            for each in contenders
        ],
    )

    ranked = sorted(contenders, key=lambda each: total(each, HEADLINE), reverse=True)
    figure = Figure((7.5, 0.3 * len(ranked) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#7b2d8b" if each[0] == "ours" else "#b0b0b0" for each in ranked]
    bars = axes.barh(
        [_label(each) for each in ranked], [total(each, HEADLINE) for each in ranked], color=colours
    )
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set_xlabel("median ms a frame, 1280×720 with 6 trunks")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(OUT / f"{name}.png", dpi=110)
    print("\nChart:", OUT / f"{name}.png")
