"""What commit 20a9c2e stored. The literals are from a labeller that it taught on these frames."""

import hashlib
import json

import pytest
from safetensors.numpy import save_file
from support.projects import add, block, thing

from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.settings import TeachSettings, WeightSettings
from vine_seg_ros.labelling.dropclick.teaching import teach as teaching
from vine_seg_ros.labelling.pseudo_labels import teachers
from vine_seg_ros.labelling.teach import labels_to_teach, teach
from vine_seg_ros.training.settings import PseudoLabelSettings

SETTINGS = TeachSettings(steps=2, resolution=128)
METADATA = {
    "weights": "tiny",
    "resolution": 128,
    "classes": ["trunk"],
    "finds_objects": True,
    "fingerprint": "2.9419",
    "run": "ef4ae6a0",
    "format": 1,
}
HASH_OF_KEYS = "f0bb1a4573ffdb69"


class StartedError(Exception):
    """Raised in place of a training, with its arguments."""


@pytest.fixture(autouse=True)
def _reviewed_frames_and_no_training(project, sam, monkeypatch):
    def start(*arguments, **_):
        raise StartedError(*arguments)

    monkeypatch.setattr(teaching, "fine_tune", start)
    project.class_id("trunk")
    two = thing(block(5, 5, 12, 25)), thing(block(20, 5, 26, 25))
    project.edit(add(project, 0), FrameLabels(two, "reviewed"))
    one = (thing(block(8, 2, 14, 28)),)
    project.edit(add(project, 1), FrameLabels(one, "reviewed", partial=True))


def test_its_labeller_is_not_taught_again_unless_something_has_changed(project):
    save_file({}, project.labeller, {"card": json.dumps(METADATA)})
    assert teach(project, WeightSettings(), SETTINGS).run == "ef4ae6a0"
    with pytest.raises(StartedError):
        teach(project, WeightSettings(), TeachSettings(steps=3, resolution=128))
    assert LabellerMetadata.read(project.labeller).run == "ef4ae6a0"


def test_the_weights_have_the_keys_that_it_stored(sam):
    model = DropClickModel.load(sam, LabellerMetadata(classes=("trunk",)))
    keys = " ".join(sorted(model.network.state_dict()))
    assert hashlib.sha256(keys.encode()).hexdigest()[:16] == HASH_OF_KEYS
    assert model.metadata.fingerprint == METADATA["fingerprint"]


def test_its_unfinished_teaching_resumes_or_says_why_not(project, caplog):
    (checkpoint := project.folder / "teaching-ef4ae6a0.pt").touch()
    with pytest.raises(StartedError) as started:
        teach(project, WeightSettings(), SETTINGS)
    _, metadata, _, _, resumed_from, _ = started.value.args
    assert (metadata.run, resumed_from, caplog.text) == ("ef4ae6a0", checkpoint, "")

    project.edit(add(project, 2), FrameLabels(state="reviewed"))
    with pytest.raises(StartedError):
        teach(project, WeightSettings(), SETTINGS)
    assert "starts again, because the reviewed frames" in caplog.text
    assert not checkpoint.exists()


def test_its_unfinished_pseudo_label_teacher_says_why_it_starts_again(project, sam, caplog):
    (project.folder / "teacher-9d13bd68.pt").touch()
    data = teachers.TeacherData(labels_to_teach(project), [], project.folder, print)
    with pytest.raises(StartedError):
        teachers.train_teacher(data, PseudoLabelSettings(), lambda: sam)
    assert "starts again, because teacher-9d13bd68.pt is from an earlier release" in caplog.text
