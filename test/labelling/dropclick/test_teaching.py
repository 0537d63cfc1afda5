import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.command import vine_seg
from support.projects import add

from benchmarks.metrics.clicks import outcome
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.datasets.import_labels import import_labels
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import POSITIVE, click_point
from vine_seg_ros.labelling import operations
from vine_seg_ros.labelling.dropclick.metadata import LabellerMetadata
from vine_seg_ros.labelling.dropclick.model import DropClickModel
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.dropclick.teaching.augmentation import BACKGROUND, SampleGenerator
from vine_seg_ros.labelling.dropclick.teaching.losses import TeachingBatch, dropclick_loss
from vine_seg_ros.labelling.label import label
from vine_seg_ros.labelling.loading import load_labeller
from vine_seg_ros.labelling.teach import teach
from vine_seg_ros.training import loop

SHORT = TeachSettings(steps=240, resolution=288)


def scores(project, images):
    """Mean IoU with every object clicked, and with none."""
    labeller, clicked, unclicked = (
        load_labeller(project, WeightSettings(), LabelSettings(0.3)),
        [],
        [],
    )
    for image in images:
        entry = project.entry(project.add(load_frame(image), "pool")[0])
        truth = [each.mask for each in image.objects]
        clicks = [(*click_point(rle.decode(each)).tolist(), POSITIVE) for each in truth]
        for given, ious in ((clicks, clicked), ([], unclicked)):
            found = labeller.label(entry, operations.with_clicks(FrameLabels(), given), bool(given))
            ious += outcome(truth, [], [], [each.mask for each in found.objects]).ious.tolist()
    return np.mean(clicked), np.mean(unclicked)


def test_a_short_teaching_on_real_plants_resumes_and_finds_unclicked_ones(
    data, sam, tmp_path, monkeypatch
):
    def interrupt(step, *_):
        if step == 3:
            raise KeyboardInterrupt

    import_labels(tmp_path / "first", data / "plants" / "train5.json")
    pool, steps = read_labels(data / "plants" / "pool.json").images[:3], []
    with Project.open(tmp_path / "first") as project:
        untaught = scores(project, pool)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
            teach(project, WeightSettings(), SHORT, interrupt)
        assert not project.labeller.exists()
        metadata = teach(project, WeightSettings(), SHORT, lambda step, *_: steps.append(step))
        assert (steps[0], metadata.classes, metadata.finds_objects) == (4, ("plant",), True)
    with Project.open(shutil.move(tmp_path / "first", tmp_path / "moved")) as project:
        clicked, unclicked = scores(project, pool)
        # A twelfth of the steps, at half the resolution; the benchmark has the real figures.
        print(untaught, clicked, unclicked)
        assert clicked > 0.55
        assert unclicked > untaught[1] + 0.15
        assert label(project, WeightSettings(), LabelSettings(0.3)).frames == 3
        assert project.classes() == {1: "plant"}
        assert not list(project.folder.glob("*.pt"))


def test_a_partly_labelled_frame_does_not_teach_that_the_rest_is_background(data, sam):
    image = read_labels(data / "plants" / "train5.json").images[0]
    model = DropClickModel.load(sam, LabellerMetadata(resolution=288, classes=("plant",)))
    pushes = {}
    for partial in (False, True):
        sample = SampleGenerator(
            [replace(image, objects=image.objects[:1], partial=partial)], [1], 288, 0
        ).make(0)
        # As a frame without any label: whatever it teaches then is about the unlabelled plants.
        rest = sample.instance_ids[sample.instance_ids < 0]
        sample = replace(
            sample,
            instance_ids=np.full_like(sample.instance_ids, rest.min()),
            clicks=sample.clicks[:0],
            boxes=sample.boxes[:0],
        )
        features = model.encode(sample.image).to(model.device, torch.float32)
        model.network.zero_grad()
        losses = dropclick_loss(
            model.network, TeachingBatch(sample, features, np.random.default_rng(0))
        )
        sum(losses.values()).backward()
        pushes[partial] = sum(
            p.grad.abs().sum() for p in model.network.parameters() if p.grad is not None
        )
        assert (rest.min() == BACKGROUND) != partial
    assert pushes[True] == 0 < pushes[False]


def test_without_a_reviewed_mask_there_is_nothing_to_teach(project):
    frame = add(project, 0)
    assert "no reviewed frame" in vine_seg("teach", "--project", project.folder, fails=True)
    project.edit(frame, FrameLabels(state="reviewed"))
    assert "no masks" in vine_seg("teach", "--project", project.folder, fails=True)
