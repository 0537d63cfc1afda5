"""Every feature through each of its interfaces, start-up included, at two sizes."""

import shutil
import subprocess
import sys
import time
from urllib.request import ProxyHandler, build_opener

from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from support.page import serving
from support.robot import Robot, exchange, frame

from benchmarks.measures import OUT, print_table, seconds
from vine_seg_ros.simulation.workload import workload

WORK = OUT / "features"
FRAMES = 30  # the usual size; the large one is ten times that
# {n} is the number of frames, {few} a tenth of it, and {tiny} a thirtieth.
COMMANDS = (
    "--help",
    "doctor",
    "render row --frames {n} --noisy",
    "render stills --stills --frames {few}",
    "info row",
    "segment row --out plain",
    "segment row --out seen --video",
    "segment row --out replay --bag",
    "segment row --out mapped --map",
    "segment row row --out season",
    "evaluate plain/instances.json seen/instances.json",
    "collect row --project all",
    "collect row --project some --count {tiny}",
    "import plain/instances.json --project all",
    "export --project all --format coco --out coco",
    "export --project all --format yolo --out yolo",
    "export --project all --format crops --out crops",
    "export --project all --format bag --out bag",
    "import coco --project copy",
    "label --project some",
    "import stills --project taught",
    "teach --project taught --steps {few}",
    "train detector coco --out model --start-from shipped --steps {few}",
    "train segmenter coco --out model --start-from shipped --steps {few}",
    "pseudo-label stills --masks stills --project generated --steps {few}",
)
PYTHON = """import cv2, vine_seg_ros
pipeline, image = vine_seg_ros.Pipeline.load(), cv2.imread("stills/images/00000.jpg")
for _ in range({n}): pipeline(image).label_image()"""


def _run(folder, *words):
    subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)


def _node(count):
    image = workload((480, 640), 6)[0]
    with Robot() as robot:
        robot.start()
        masks, camera = robot.listen("trunk_segmenter/mask", Image), robot.camera()
        for stamp in range(1, count + 1):
            exchange(camera, frame(image, stamp), masks)
            masks.clear()


def _labeller(project):
    with Robot() as robot:
        robot.start(["-m", "vine_seg_ros.nodes.labeller"], project=project)
        robot.camera().publish(frame(workload((480, 640), 6)[0], 1))
        while not robot.call("log_frame", Trigger, "labeller").success:
            pass


def _page(project):
    started = time.perf_counter()
    with serving(project) as address:
        build_opener(ProxyHandler({})).open(f"{address.rstrip('/')}/api/frames/1").read()
        return time.perf_counter() - started


def _times(count):
    (folder := WORK / str(count)).mkdir(parents=True)
    sizes = {"n": count, "few": count // 10, "tiny": count // 30}
    for each in COMMANDS:
        words = each.format(**sizes).split()
        title = each.format(n="N", few="N/10", tiny="N/30")
        yield f"`{title}`", seconds(_run, folder, "-m", "vine_seg_ros.cli", *words)
    yield "Python: load, and N frames", seconds(_run, folder, "-c", PYTHON.format(**sizes))
    yield "node: start, and N frames in turn", seconds(_node, count)
    yield "labeller: start on N frames, and log one", seconds(_labeller, folder / "all")
    yield "page: start on N frames, and serve one", _page(folder / "all")


def features():
    """Once each, on rendered frames of 640×480."""
    shutil.rmtree(WORK, ignore_errors=True)
    usual, large = (dict(_times(each)) for each in (FRAMES, 10 * FRAMES))
    header = ["seconds", f"N = {FRAMES}", f"N = {10 * FRAMES}"]
    print_table("Features.", header, [[name, usual[name], large[name]] for name in usual])
