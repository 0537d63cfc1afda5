"""The jobs that the commands, the page and the node start on a project."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from vine_seg_ros.core.progress import Progress
from vine_seg_ros.datasets.collect import collect
from vine_seg_ros.datasets.export_labels import export_labels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.settings import ExportSettings
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.label import label
from vine_seg_ros.labelling.loading import sam_folder
from vine_seg_ros.labelling.teach import labels_to_teach, teach
from vine_seg_ros.recordings.inputs import open_recording


class Job(Protocol):
    """A job with its settings. It must pickle, since it may run in a worker process."""

    name: ClassVar[str]  # begins the id of each run, and is stored in the project for resuming

    def check(self, project: Project, download: bool) -> None:
        """Raise why the job cannot run. Only with `download` may it fetch what is missing."""

    def run(self, project: Project, progress: Progress) -> str:
        """Do the work that an earlier run has not done, and return a summary for the user."""


@dataclass(frozen=True)
class TeachJob:
    """Fine-tune the labeller on the reviewed frames."""

    name: ClassVar[str] = "teach"
    weights: WeightSettings
    settings: TeachSettings

    def check(self, project: Project, download: bool) -> None:
        labels_to_teach(project)
        sam_folder(project, self.weights, download)

    def run(self, project: Project, progress: Progress) -> str:
        metadata = teach(project, self.weights, self.settings, progress)
        summary = f"Taught {', '.join(metadata.classes)} on {project.counts()['reviewed']} frames"
        if not metadata.finds_objects:
            summary += "; as all are only partly labelled, the detector still gives the proposals"
        return summary


@dataclass(frozen=True)
class LabelJob:
    """Label the unreviewed frames, after collecting `count` from a recording if one is given."""

    name: ClassVar[str] = "label"
    weights: WeightSettings
    settings: LabelSettings
    all_clicked: bool = False
    recording: str = ""
    topic: str = ""
    count: int = 0

    def check(self, project: Project, download: bool) -> None:
        sam_folder(project, self.weights, download)

    def run(self, project: Project, progress: Progress) -> str:
        if self.recording:
            recording = open_recording(Path(self.recording).expanduser(), self.topic)
            collect(project, [recording], self.count, progress)
        result = label(project, self.weights, self.settings, self.all_clicked, progress)
        if not result.frames:
            return "No frame was waiting for labels"
        return f"Labelled {result.objects} objects in {result.frames} frames"


@dataclass(frozen=True)
class ExportJob:
    """Write the labels into a folder, whole or not at all."""

    name: ClassVar[str] = "export"
    out: Path
    settings: ExportSettings

    def check(self, project: Project, download: bool) -> None:
        """An export needs no model."""

    def run(self, project: Project, progress: Progress) -> str:
        result = export_labels(project, self.out, self.settings, progress)
        lost = (
            f"\n  Lost in {self.settings.format}: {n} {what}" for what, n in result.lost.items()
        )
        return (
            f"Wrote {result.objects} objects in {result.frames} frames to {self.out}{''.join(lost)}"
        )
