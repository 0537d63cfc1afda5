"""Finds the first runtime and precision in which a network loads and passes its check."""

import ctypes
import importlib
import logging
import platform
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from vine_seg_ros.core.errors import VineSegError, how_to_install
from vine_seg_ros.core.machine.cpu import has_any
from vine_seg_ros.core.machine.jetson import is_jetson
from vine_seg_ros.perception.runtimes.protocol import Graph, Network
from vine_seg_ros.perception.runtimes.settings import RUNTIMES, RuntimeSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedNetwork:
    """A network that passed its check, and what it runs on."""

    network: Network
    runtime: str
    graph: Graph

    def __str__(self) -> str:
        return f"{self.runtime} {self.graph.precision}"


class ProbeError(VineSegError):
    """A network ran, but its output is wrong."""


class BuildError(VineSegError):
    """A runtime that works on this machine could not compile a network."""


def open_network(runtime: str, graph: Graph, settings: RuntimeSettings) -> Network:
    """Load one graph on one runtime, unchecked."""
    module = importlib.import_module(f"vine_seg_ros.perception.runtimes.{RUNTIMES[runtime].module}")
    network: Network = module.open_network(graph, replace(settings, runtime=runtime))
    return network


def choose(
    name: str,
    graphs: Callable[[str], Mapping[str, Graph]],
    check: Callable[[LoadedNetwork], None],
    settings: RuntimeSettings,
) -> LoadedNetwork:
    """Load the network `name` on the first runtime and precision that work.

    `graphs` gives the files that a runtime could run, by precision; `check` raises to refuse one.
    """
    reasons: dict[str, str] = {}
    for runtime in runtimes_for(settings.runtime):
        offered = graphs(runtime)
        reasons[runtime] = "it has no graph of this network" + (
            "" if settings.precision == "auto" else f" in {settings.precision}"
        )
        for precision in _precisions(runtime, settings.precision):
            if precision not in offered:
                continue
            try:
                loaded = LoadedNetwork(
                    open_network(runtime, offered[precision], settings), runtime, offered[precision]
                )
                check(loaded)
            except ImportError as error:
                reasons[runtime] = f"{error}; {_remedy(runtime, error)}"
                break
            except (BuildError, ProbeError) as error:
                reasons[runtime] = str(error)
                log.warning("The %s is not used on %s %s: %s", name, runtime, precision, error)
            except Exception as error:  # the runtimes' exceptions share no other base
                reasons[runtime] = str(error).strip()
            else:
                if not loaded.network.on_gpu and is_jetson():
                    fix = reasons.get("tensorrt", "set the runtime to auto")
                    log.warning(
                        "This Jetson runs the %s on its CPU, not on TensorRT: %s", name, fix
                    )
                return loaded
    raise VineSegError(
        f"cannot run the {name}:"
        + "".join(f"\n  {runtime}: {reason}" for runtime, reason in reasons.items())
    )


def _remedy(runtime: str, error: ImportError) -> str:
    """What to install when a runtime cannot be imported."""
    if runtime == "onnxruntime-cuda":
        return "install an onnxruntime-gpu that was built for your CUDA or JetPack"
    if runtime != "tensorrt":
        return how_to_install("cpu" if runtime == "onnxruntime" else runtime)
    if "libnvdla_compiler" in str(error):  # TensorRT links to it; some JetPack 6 images lack it
        return "run: sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig"
    if not (error.name or "").startswith("cuda"):
        return "install TensorRT: sudo apt install python3-libnvinfer"
    if is_jetson():
        return how_to_install("cpu")  # scripts/setup picks the cuda-bindings for its JetPack
    return "install the cuda-bindings package of your CUDA's major version"


def runtimes_for(wanted: str) -> Iterator[str]:
    """The runtimes to try for a `runtime` setting, in order."""
    if wanted != "auto":
        yield wanted
        return
    for runtime in RUNTIMES:
        # Importing these costs seconds and memory, for nothing where there is no GPU.
        if runtime in ("onnxruntime-cuda", "torch") and not has_gpu():
            continue
        if runtime != "openvino" or platform.machine() == "x86_64":
            yield runtime


def _precisions(runtime: str, wanted: str) -> list[str]:
    if wanted != "auto":
        return [wanted] if wanted in RUNTIMES[runtime].precisions else []
    # On an Arm CPU without dot-product instructions, INT8 is not known to be faster.
    int8_pays = has_any("avx2", "asimddp")
    return [each for each in RUNTIMES[runtime].precisions if each != "int8" or int8_pays]


def has_gpu() -> bool:
    """Whether NVIDIA's driver finds one."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
