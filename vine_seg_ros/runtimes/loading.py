"""Opens a model folder's networks."""

from vine_seg_ros.core.crops import CROP_SIZE
from vine_seg_ros.runtimes.choice import Choice, choose
from vine_seg_ros.runtimes.model_folder import SUFFIXES, ModelFolder, file_of
from vine_seg_ros.runtimes.probe import Probe
from vine_seg_ros.runtimes.protocol import LARGEST_BATCH, Dims, Graph
from vine_seg_ros.runtimes.settings import RuntimeSettings


def graph_of(folder: ModelFolder, name: str, precision: str, runtime: str = "") -> Graph:
    """One of a network's graphs, with the range of inputs that the pipeline gives it."""
    shapes: list[Dims]
    if name == "detector":
        size = folder.manifest.input_size
        shapes = [(1, 32, 32, 3), (1, -(-size * 9 // 16 // 32) * 32, size, 3), (1, size, size, 3)]
    else:
        narrowest = folder.manifest.crop_widths[0]
        sizes = (1, narrowest), (LARGEST_BATCH // 2, narrowest), (LARGEST_BATCH, CROP_SIZE)
        shapes = [(batch, CROP_SIZE, width, 3) for batch, width in sizes]
    own = f"{precision}-{runtime}"
    kind = "weights" if runtime == "torch" else own if own in SUFFIXES else precision
    return Graph(
        file_of(folder.path, name, kind),
        precision,
        *shapes,
    )


def load_network(folder: ModelFolder, name: str, settings: RuntimeSettings) -> Choice:
    """The detector or the segmenter, on the first back end that reproduces its probe."""
    probe = Probe.read(file_of(folder.path, name, "probe"))
    int8 = name in folder.manifest.int8 or settings.precision == "int8"
    precisions = ("fp32", "fp16", "int8") if int8 else ("fp32", "fp16")
    return choose(
        name,
        lambda runtime: {each: graph_of(folder, name, each, runtime) for each in precisions},
        probe.check,
        settings,
    )
