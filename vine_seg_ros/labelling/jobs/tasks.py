"""The work that the command, the node and the page start on a project, each with its summary."""

from dataclasses import dataclass
from pathlib import Path

from vine_seg_ros.core.progress import Progress
from vine_seg_ros.datasets.collect import collect
from vine_seg_ros.datasets.export_labels import export_labels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.settings import ExportSettings
from vine_seg_ros.labelling import label
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.recordings.inputs import open_recording


@dataclass(frozen=True)
class Teach:
    """Teach the labeller."""

    weights: WeightSettings
    settings: TeachSettings

    def __call__(self, project: Project, progress: Progress) -> str:
        metadata = label.teach(project, self.weights, self.settings, progress)
        summary = f"Taught {', '.join(metadata.classes)} on {project.counts()['reviewed']} frames"
        if not metadata.finds_objects:
            summary += "; as all are only partly labelled, the detector still gives the proposals"
        return summary


@dataclass(frozen=True)
class Label:
    """Label the frames that wait, after collecting some from a recording if one is given."""

    weights: WeightSettings
    settings: LabelSettings
    all_clicked: bool = False
    recording: str = ""
    topic: str = ""
    count: int = 0

    def __call__(self, project: Project, progress: Progress) -> str:
        if self.recording:
            recording = open_recording(Path(self.recording).expanduser(), self.topic)
            collect(project, [recording], self.count, progress)
        result = label.label(project, self.weights, self.settings, self.all_clicked, progress)
        if not result.frames:
            return "No frame was waiting for labels"
        return f"Labelled {result.objects} objects in {result.frames} frames"


@dataclass(frozen=True)
class Export:
    """Write the labels into a folder."""

    out: Path
    settings: ExportSettings

    def __call__(self, project: Project, progress: Progress) -> str:
        result = export_labels(project, self.out, self.settings, progress)
        lost = (
            f"\n  Lost in {self.settings.format}: {n} {what}" for what, n in result.lost.items()
        )
        return (
            f"Wrote {result.objects} objects in {result.frames} frames to {self.out}{''.join(lost)}"
        )
