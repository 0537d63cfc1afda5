"""A frame in, a label image out: ours against the peers, interleaved in one run."""

import json
import os
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.contenders import CPU_RUNTIMES, NETWORKS, OURS, PAPER, PEERS, RIVAL, STAGES
from benchmarks.measures import OUT, peak_megabytes, print_table, processor
from benchmarks.workload import real_workload

PEERS_PYTHON = Path(sys.prefix, "peers", "bin", "python")
HEADLINE, CROWDED = ((720, 1280), 6), ((720, 1280), 30)
CASES = (((480, 640), 6), ((720, 1280), 1), HEADLINE, CROWDED, ((1080, 1920), 6))
ROUNDS, BURST = 10, 10


def cpu(other=None):
    """Ours, the peers and the paper's recipe on two threads; and `other`, another checkout."""
    print("Exporting the peers; the log is", OUT / "export.log", file=sys.stderr)
    with (OUT / "export.log").open("w") as log:
        subprocess.run(
            [PEERS_PYTHON, "-m", "benchmarks.peers.export"],
            cwd=OUT,
            stdout=log,
            stderr=log,
            check=True,
        )
    others = [("other", runtime, "auto") for runtime in CPU_RUNTIMES if other]
    times = _race([*OURS, *others, *PEERS], "cpu", other)
    _report_ratios(times, others)


def gpu():
    """Ours on the fastest runtime and on torch, against the paper's recipe in eager PyTorch."""
    from vine_seg_ros.perception.runtimes.selection import has_gpu

    if not has_gpu():
        sys.exit("There is no NVIDIA GPU.")
    _race(
        [("ours", "auto", "auto"), ("ours", "torch", "fp16"), (PAPER[0], "eager", "default")], "gpu"
    )


@contextmanager
def _worker(contender, other):
    python = sys.executable if contender[0] in ("ours", "other") else PEERS_PYTHON
    environment = os.environ.copy()
    if contender[0] == "other":  # its package, with our benchmark
        (OUT / "other").mkdir(exist_ok=True)
        (link := OUT / "other" / "vine_seg_ros").unlink(missing_ok=True)
        link.symlink_to(other.resolve() / "vine_seg_ros")
        environment["PYTHONPATH"] = f"{link.parent}:{environment['PYTHONPATH']}"
    with subprocess.Popen(
        [python, "-m", "benchmarks.worker", OUT, *contender],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        cwd=OUT,
        env=environment,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _burst(process, number, shape, trunks):
    """Between bursts a contender is stopped, so that its spinning threads cost others nothing."""
    process.send_signal(signal.SIGCONT)
    indices = list(range(number * BURST, (number + 1) * BURST))
    print(json.dumps([str(OUT / str(shape[0])), trunks, indices]), file=process.stdin)
    frames = json.loads(process.stdout.readline())
    process.send_signal(signal.SIGSTOP)
    return frames


class Times(defaultdict):
    """Each frame's seconds by stage, by contender and case."""

    def ms(self, contender, case=HEADLINE, stages=STAGES, percentile=50):
        sums = [sum(frame.get(each, 0) for each in stages) for frame in self[contender, case]]
        return float(np.percentile(sums, percentile) * 1000)


def _race(contenders, name, other=None):
    for shape in {shape for shape, _ in CASES}:
        images, boxes = real_workload(shape, ROUNDS * BURST, CROWDED[1])
        np.save(OUT / f"{shape[0]}-images.npy", images)
        np.save(OUT / f"{shape[0]}-boxes.npy", boxes)
    times = Times(list)
    with ExitStack() as stack:
        workers = {each: stack.enter_context(_worker(each, other)) for each in contenders}
        for process in workers.values():
            _burst(process, 0, *HEADLINE)
        memory = {each: peak_megabytes(process.pid) for each, process in workers.items()}
        for number in range(ROUNDS):
            print(f"round {number + 1} of {ROUNDS}", file=sys.stderr)
            for case, (each, process) in product(CASES, workers.items()):
                if case == HEADLINE or each[0] in ("ours", RIVAL):
                    times[each, case] += _burst(process, number, *case)
    for path in OUT.glob("*-images.npy"):
        path.unlink()
    _report(contenders, times, memory)
    _draw(contenders, times, OUT / f"{name}.png")
    return times


def _label(contender):
    label = " ".join(contender).replace(PAPER[0], "paper's recipe")
    return label.replace(" auto", "").replace(" default", "")


def _report(contenders, times, memory):
    def stages(contender):
        return (f"{ms:.2f}" if (ms := times.ms(contender, stages=[e])) else "" for e in STAGES)

    print_table(
        f"1280×720 with 6 trunks on {processor()}; milliseconds.",
        ["contender", "median", "99th", *STAGES, "peak MB"],
        [
            [_label(e), times.ms(e), times.ms(e, percentile=99), *stages(e), round(memory[e])]
            for e in contenders
        ],
    )
    print_table(
        "Median by frame height and trunks; milliseconds.",
        ["contender", *(f"{shape[0]}p, {trunks}" for shape, trunks in CASES)],
        [
            [_label(each), *(times.ms(each, case) for case in CASES)]
            for each in contenders
            if each[0] in ("ours", RIVAL)
        ],
    )


def _report_ratios(times, others):
    def fastest(contenders, case):
        return min(times.ms(each, case) for each in contenders)

    rivals = [each for each in PEERS if each[0] == RIVAL]
    defaults = [each for each in OURS if each[2] == "auto"]
    rows = [
        (f"the fastest of each, {case[1]} trunks", fastest(rivals, case), fastest(defaults, case))
        for case in (HEADLINE, CROWDED)
    ]
    for runtime, float32 in zip(CPU_RUNTIMES, ("default", "fp32"), strict=True):
        both = times.ms((RIVAL, runtime, float32)), times.ms(("ours", runtime, "fp32"))
        network = times.ms((RIVAL, runtime, "default"), stages=("resize", "detector"))
        rows += [
            (f"{runtime}, both in float32", *both),
            (
                f"{runtime}, its resize and network alone",
                network,
                times.ms(("ours", runtime, "auto")),
            ),
        ]
    outside = [each for each in STAGES if each not in NETWORKS]
    for other in others:
        both = (times.ms(each, stages=outside) for each in (other, ("ours", *other[1:])))
        rows.append((f"{other[1]}, outside the networks, against the other checkout", *both))
    print_table(
        f"Against {RIVAL}; milliseconds.",
        ["1280×720", "theirs", "ours", "ratio"],
        [[name, theirs, ours, f"{theirs / ours:.2f}"] for name, theirs, ours in rows],
    )


def _draw(contenders, times, path):
    ranked = sorted((e for e in contenders if e[0] != "other"), key=times.ms, reverse=True)
    figure = Figure((7.5, 0.3 * len(ranked) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#7b2d8b" if each[0] == "ours" else "#b0b0b0" for each in ranked]
    bars = axes.barh(list(map(_label, ranked)), list(map(times.ms, ranked)), color=colours)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set_xlabel("median ms a frame, 1280×720 with 6 trunks")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
    print("\nChart:", path)
