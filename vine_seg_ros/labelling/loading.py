"""Loads a project's labeller. torch is imported only then, so the node can import this module."""

import threading
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from vine_seg_ros.core.errors import needs_extra
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, WeightSettings
from vine_seg_ros.labelling.dropclick.weights import fetch_weights, local_weights

if TYPE_CHECKING:
    from vine_seg_ros.labelling.dropclick.labeller import Labeller


def weights_name(project: Project, settings: WeightSettings) -> str:
    """SAM's size or folder: the one in the settings, or else the one that the project used."""
    return settings.weights or LabellerMetadata.read(project.labeller).weights


def sam_folder(project: Project, settings: WeightSettings, download: bool = False) -> Path:
    """The folder of SAM's weights. Raises the remedy if they or a library are missing."""
    with needs_extra("label"):
        for name in ("torch", "transformers", "scipy"):
            if find_spec(name) is None:
                raise ModuleNotFoundError(name=name)
    return (fetch_weights if download else local_weights)(weights_name(project, settings))


def load_labeller(project: Project, weights: WeightSettings, settings: LabelSettings) -> "Labeller":
    """Load the project's taught labeller, or an untaught one if it has none."""
    folder = sam_folder(project, weights)
    from vine_seg_ros.labelling.dropclick.labeller import Labeller

    return Labeller(project, folder, LabellerMetadata.read(project.labeller), settings.threshold)


class LabellerLoader:
    """Loads the labeller when it is first needed, and again after each `teach`."""

    def __init__(self, project: Project, weights: WeightSettings, settings: LabelSettings) -> None:
        self._project, self._weights, self._settings = project, weights, settings
        self._labeller: Labeller | None = None
        self._lock = threading.Lock()

    def get(self) -> "Labeller":
        """The project's current labeller."""
        with self._lock:
            run = LabellerMetadata.read(self._project.labeller).run
            if self._labeller is None or self._labeller.metadata.run != run:
                self._labeller = None  # two would take twice the memory
                self._labeller = load_labeller(self._project, self._weights, self._settings)
            return self._labeller
