"""Opens a model folder's networks."""

from vine_seg_ros.core.machine.cpu import has_any
from vine_seg_ros.geometry.crops import CROP_SIZE
from vine_seg_ros.perception.runtimes.model_folder import SUFFIXES, ModelFolder, file_of
from vine_seg_ros.perception.runtimes.probe import Probe
from vine_seg_ros.perception.runtimes.protocol import LARGEST_BATCH, Graph
from vine_seg_ros.perception.runtimes.selection import LoadedNetwork, choose
from vine_seg_ros.perception.runtimes.settings import RuntimeSettings

# On a GPU a batch of crops is padded to one of these sizes. There are few, since a CUDA graph is
# captured at load for each pair of batch size and crop width.
GPU_BATCHES = (2, LARGEST_BATCH)
STRIDE = 32  # the sides of the detector's input are multiples of this
DOT_PRODUCTS = ("avx512_vnni", "avx_vnni", "asimddp")


def graph_of(folder: ModelFolder, name: str, precision: str, runtime: str = "") -> Graph:
    """One of a network's graphs, with the inputs that the pipeline gives it."""
    if name == "detector":
        size = folder.manifest.input_size
        # The letterboxes of landscape frames from 16:9 to 4:3.
        lowest = -(-size * 9 // 16 // STRIDE) * STRIDE
        heights = range(lowest, size * 3 // 4 + STRIDE, STRIDE)
        expected = tuple((1, height, size, 3) for height in heights)
        smallest, usual, largest = (1, STRIDE, STRIDE, 3), expected[0], (1, size, size, 3)
    else:
        widths = folder.manifest.crop_widths
        expected = tuple((batch, CROP_SIZE, width, 3) for batch in GPU_BATCHES for width in widths)
        smallest, usual = ((batch, CROP_SIZE, widths[0], 3) for batch in (1, LARGEST_BATCH))
        largest = expected[-1]
    own = f"{precision}-{runtime}"
    kind = "weights" if runtime == "torch" else own if own in SUFFIXES else precision
    return Graph(file_of(folder.path, name, kind), precision, smallest, usual, largest, expected)


def load_network(folder: ModelFolder, name: str, settings: RuntimeSettings) -> LoadedNetwork:
    """The detector or the segmenter, on the first runtime that reproduces its probe."""
    probe = Probe.read(file_of(folder.path, name, "probe"))
    # Without dot-product instructions, the sums of 8-bit weights overflow.
    overflows = name in folder.manifest.needs_vnni and not has_any(*DOT_PRODUCTS)
    int8 = (name in folder.manifest.int8 and not overflows) or settings.precision == "int8"
    precisions = ("fp32", "fp16", "int8") if int8 else ("fp32", "fp16")
    return choose(
        name,
        lambda runtime: {each: graph_of(folder, name, each, runtime) for each in precisions},
        probe.check,
        settings,
    )
