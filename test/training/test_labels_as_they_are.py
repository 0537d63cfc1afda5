"""What a detector is taught by crowds, by sources that lack a class, and by sites of any size."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torchvision.ops import complete_box_iou_loss

from vine_seg_ros import VineSegError
from vine_seg_ros.datasets.labels import LabelledImage, LabelledObject, LabelSet, masked
from vine_seg_ros.networks.teacher import PATCH, TOKEN_CHANNELS
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, shipped_model
from vine_seg_ros.training import fitting, losses
from vine_seg_ros.training.data import detector as detector_data
from vine_seg_ros.training.data.copy_paste import CopyPaste
from vine_seg_ros.training.data.detector import DetectorBatches
from vine_seg_ros.training.data.sampling import site_weights
from vine_seg_ros.training.data.segmenter import SegmenterBatches
from vine_seg_ros.training.data.teacher_tokens import TeacherTokens
from vine_seg_ros.training.settings import TrainSettings

CLASSES = ("trunk", "post")
SHAPE, BOX = (300, 400), (170, 70, 230, 230)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Makes a source of one black image with one white object; the light is left alone."""
    for module in ("detector", "segmenter"):
        for change in ("relight", "cast_shadow"):
            monkeypatch.setattr(
                f"vine_seg_ros.training.data.{module}.{change}", lambda _, image: image
            )
    mask = np.zeros(SHAPE, bool)
    mask[BOX[1] : BOX[3], BOX[0] : BOX[2]] = True
    cv2.imwrite(str(tmp_path / "a.png"), mask * np.uint8(255))

    def make(*names, crowd=False, partial=False):
        only = LabelledObject(category=1, crowd=crowd, **masked((mask, 0, 0), SHAPE))
        image = LabelledImage("a.png", SHAPE, (only,), tmp_path / "a.png", partial=partial)
        return LabelSet((image,), dict(enumerate(names, 1)))

    return make


def score_gradients(labels):
    """For a batch: which cells are white, and how the loss pulls on each cell's logits."""
    batch = DetectorBatches([labels], CLASSES)(np.random.default_rng(0), 6, 1.0)
    images, objects, labelled = map(torch.from_numpy, batch)
    logits = torch.zeros(labelled.shape, requires_grad=True)
    cells = losses.Cells.of(torch.full((6, 4, *labelled.shape[2:]), 40.0), logits)
    losses.label_loss(cells, objects, labelled)["score"].backward()
    return images[:, 4::8, 4::8, 0] == 255, logits.grad[:, 0], logits.grad[:, 1]


def test_a_crowd_is_neither_an_object_nor_background(source):
    white, trunk, post = score_gradients(source("trunk", "post", crowd=True))
    assert white.any()
    assert not trunk[white].any()
    assert (trunk >= 0).all()
    assert (trunk[~white] > 0).float().mean() > 0.95
    assert (post > 0).all()  # the crowd is of trunks alone


def test_a_source_without_posts_teaches_only_that_its_trunks_are_none(source):
    white, trunk, post = score_gradients(source("Trunk"))
    assert (trunk != 0).all()
    assert not post[~white].any()
    assert post.count_nonzero() <= 6 * 4 * losses.CELLS_PER_BOX


def test_a_partly_labelled_image_teaches_its_objects_and_no_background(source):
    white, trunk, _ = score_gradients(source("trunk", "post", partial=True))
    assert trunk[white].any()
    assert not trunk[~white].any()


def test_what_is_left_of_a_cut_object_is_never_background(source):
    batches = DetectorBatches([source("trunk")], ["trunk"])
    images, objects, labelled = batches(np.random.default_rng(0), 48, 0.0)
    assert not labelled.all()
    for image, rows, (cells,) in zip(images, objects, labelled, strict=True):
        for x1, y1, x2, y2, _ in rows[rows[:, 4] == 0].round().astype(int):
            image[y1:y2, x1:x2] = 0
        assert not (cells & (image[4::8, 4::8, 0] == 255)).any()


def test_large_sites_get_equal_shares_and_a_tiny_one_less():
    sizes = {"large": 3000, "medium": 30, "tiny": 3}
    images = [LabelledImage(f"{s}/{n}.jpg", SHAPE, ()) for s in sizes for n in range(sizes[s])]
    shares = np.add.reduceat(site_weights(images), [0, 3000, 3030])
    assert shares == pytest.approx(np.array([10, 10, 1]) / 21)


def test_an_object_of_another_class_is_pasted_as_background(source):
    copy_paste = CopyPaste([source("person")], CLASSES, detector_data.INPUT_SIZE)
    window, rng = np.zeros((384, 384, 3), np.uint8), np.random.default_rng(0)
    assert not any(len(copy_paste.paste(rng, window, np.zeros((0, 5)), 1)) for _ in range(5))
    assert window.any()


def test_the_segmenters_batches_come_in_its_widths_with_masks_on_their_objects(source):
    batches, widths = SegmenterBatches([source("trunk")], (48, 80, 128)), set()
    for seed in range(30):
        crops, masks = batches(np.random.default_rng(seed), 2, 0)
        widths.add(crops.shape[2])
        assert crops.shape[:3] == masks.shape
        assert (crops[masks == 255] > 200).mean() > 0.9
    assert widths >= {48, 80, 128}


def test_the_box_loss_is_torchvisions():
    corners = torch.rand((2, 50, 4), generator=torch.Generator().manual_seed(0)) * 40
    found, true = torch.cat([corners[..., :2], corners[..., :2] + corners[..., 2:] + 1], 2)
    ours = losses._complete_iou_loss(found, true)
    assert torch.allclose(ours, complete_box_iou_loss(found, true), atol=1e-5)


@pytest.mark.parametrize(
    ("classes", "rows"),
    [(["Post", "trunk"], [1, 0]), (["vine"], [0]), (["bunch", "post"], [None, 1])],
)
def test_a_class_goes_on_from_the_one_of_its_name(classes, rows):
    shipped = fitting._initial("detector", ModelFolder.open().manifest.classes, "shipped", "")
    network = fitting._initial("detector", classes, str(shipped_model()), "")
    for weights, row in zip(network.score.weight, rows, strict=True):
        same = [torch.equal(weights, each) for each in shipped.score.weight]
        assert same == [row == 0, row == 1]


def test_default_classes_come_first_and_must_exist(source):
    sources = [source("post"), source("trunk"), source("Trunk"), source("hedge", crowd=True)]
    assert fitting._classes(sources, ["trunk"]) == CLASSES
    with pytest.raises(VineSegError, match="vine is not among the labels"):
        fitting._classes(sources, ["vine"])


class Brightness(torch.nn.Module):
    """A teacher whose tokens are 2 on white and 1 on black."""

    def forward(self, images):
        white = torch.nn.functional.avg_pool2d(images[..., 0][:, None] / 255, PATCH)[:, 0]
        return (1 + white)[..., None].expand(-1, -1, -1, TOKEN_CHANNELS)


def test_the_teachers_tokens_follow_their_pixels_and_are_computed_once(source, tmp_path):
    def batch(make_teacher):
        def tokens(images):
            return TeacherTokens(images, 640, tmp_path / "tokens.npy", make_teacher)

        batches = DetectorBatches([source("trunk")], CLASSES, "mild", teacher=tokens)
        return batches(np.random.default_rng(0), 24, 0.0)

    images, *_, tokens = batch(Brightness)
    pixels, values = images[:, 8::16, 8::16, 0], tokens[..., 0]
    assert (pixels[values > 0.8] == 255).mean() > 0.99
    assert (pixels[values < 0] == 0).mean() > 0.99
    assert (values[pixels == 114] == 0).mean() > 0.99  # beyond the image
    assert np.array_equal(batch(None)[3], tokens)


def test_a_student_learns_the_teachers_tokens(source, tmp_path, monkeypatch):
    monkeypatch.setattr(detector_data, "CANVASES", ((96, 96),))
    settings, steps = TrainSettings(12, 2, start_from="random", distil=True), []

    def train(settings):
        arguments = [source("trunk")], settings, tmp_path / "run.pt"
        return fitting.train_network("detector", *arguments, lambda *step: steps.append(step[:2]))

    history = train(settings).history
    assert all(min(each.values()) >= 0 and each["teacher's tokens"] > 0 for each in history)
    assert history[-1]["teacher's tokens"] < history[0]["teacher's tokens"]
    assert train(settings).history == history
    assert steps == [(step, 12) for step in range(1, 13)]  # it was resumed
    with pytest.raises(VineSegError, match="other data or settings"):
        train(replace(settings, distil=False))


def test_frozen_stages_keep_their_weights_and_statistics(source, tmp_path, monkeypatch):
    monkeypatch.setattr(detector_data, "CANVASES", ((96, 96),))
    settings = TrainSettings(2, 2, start_from="shipped", frozen_stages=1)
    before = fitting._initial("detector", ["trunk"], "shipped", "").encoder.state_dict()
    arguments = [source("trunk")], settings, tmp_path / "run.pt", lambda *_: None
    after = fitting.train_network("detector", *arguments).network.encoder.state_dict()
    for name, values in after.items():
        if values.is_floating_point():
            frozen = name.startswith(("stem.", "norm.", "stages.0."))
            assert torch.equal(values, before[name]) == frozen, name
