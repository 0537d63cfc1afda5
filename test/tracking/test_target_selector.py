from dataclasses import replace

import numpy as np
import pytest

from vine_seg_ros import VineSegError
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.tracking.target_selector import TargetSelector
from vine_seg_ros.tracking.tracker import Tracker

FRAME_NS = 33_000_000


class Scene:
    """Stands in for the pipeline with scripted trunks, each given as its left edge and its base."""

    def __init__(self, mode="on_demand"):
        self.tracker, self.selector, self.mode, self.now = Tracker(), TargetSelector(), mode, 10**9

    def show(self, *trunks, after=FRAME_NS, shape=(480, 640), classes=()):
        """The target's left edge, if any."""
        self.now += after
        boxes = np.array([(x, 100, x + 30, base) for x, base in trunks], np.float32).reshape(-1, 4)
        found = Instances.of_boxes(shape, boxes, classes=classes)
        tracked = self.tracker.associate(found, self.now, None)
        tracked, target = self.selector.segment(self, None, tracked, self.mode)
        self.found = tracked.found
        return None if target is None else trunks[target][0]

    def segment(self, image, found, only=None):
        return replace(
            found,
            patches=tuple(
                np.ones((400, 30), bool) if only is None or index in only else None
                for index in range(len(found))
            ),
        )

    @property
    def segmented(self):
        return [
            int(box[0])
            for box, patch in zip(self.found.boxes, self.found.patches, strict=True)
            if patch is not None
        ]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("all", [0, 100, 200]), ("nearest", [0, 100]), ("on_demand", [0]), ("none", [])],
)
def test_the_mode_decides_which_trunks_get_masks(mode, expected):
    scene, trunks = Scene(mode), [(0, 300), (100, 400), (200, 350)]
    scene.show(*trunks)
    scene.selector.select(10, 200)
    assert scene.show(*trunks) == 0
    assert scene.segmented == expected


def test_the_nearest_trunk_does_not_flicker():
    scene = Scene("nearest")
    for base, expected in ((390, [0]), (405, [0]), (395, [0]), (420, [100]), (395, [100])):
        scene.show((0, 400), (100, base))
        assert scene.segmented == expected


def test_a_selection_in_an_older_frame_follows_its_trunk_to_the_present():
    scene = Scene()
    scene.show((300, 400), (400, 400))
    clicked = scene.now
    for step in range(1, 10):
        scene.show((400 - 10 * step, 400), (300 - 10 * step, 400))
    scene.selector.select(315, 200, clicked)
    assert scene.show((300, 400), (200, 400)) == 200


def test_a_missed_target_is_empty_then_returns_and_a_lost_one_stays_lost():
    scene = Scene()
    scene.show((100, 400))
    scene.selector.select(110, 200)
    assert (scene.show(), scene.selector.target_state) == (None, "missed")
    assert [scene.show((102, 400)) for _ in range(4)] == [102] * 4
    for _ in range(20):
        scene.show()
    assert scene.show((102, 400)) == 102  # hidden for two thirds of a second
    for _ in range(32):
        scene.show()
    assert (scene.show((102, 400)), scene.selector.target_state) == (None, "lost")


@pytest.mark.parametrize("speed", [5, 15])
def test_a_neighbour_that_slides_into_a_missed_targets_place_is_not_taken(speed):
    scene = Scene()
    scene.show((100, 400), (125, 400))
    scene.selector.select(105, 200)
    assert [scene.show((125 - speed * step, 400)) for step in range(1, 6)] == [None] * 5


@pytest.mark.parametrize("change", [{"after": -1}, {"shape": (720, 1280)}, {"after": 3 * 10**9}])
def test_after_a_jump_back_a_new_size_or_a_pause_a_similar_box_is_not_the_target(change):
    scene = Scene()
    scene.show((100, 400))
    scene.selector.select(110, 200)
    assert scene.show((110, 400), **change) is None


@pytest.mark.parametrize(
    ("selection", "reason"),
    [((500, 200), "no trunk"), ((np.nan, 0), "no trunk"), ((110, 200, 5), "stamp")],
)
def test_a_selection_of_nothing_drops_the_old_target(selection, reason):
    scene = Scene()
    scene.show((100, 400))
    scene.selector.select(110, 200)
    with pytest.raises(VineSegError, match=reason):
        scene.selector.select(*selection)
    assert scene.show((100, 400)) is None


@pytest.mark.parametrize(
    ("mode", "classes", "expected"),
    [
        ("all", ["post", "trunk", "trunk"], [0, 100, 200]),
        ("nearest", ["post", "trunk", "trunk"], [200]),
        ("nearest", ["post", "post", "post"], []),
        ("nearest", ["old vine", "young vine", "young vine"], [0]),
    ],
)
def test_a_post_gets_a_mask_but_is_never_the_nearest(mode, classes, expected):
    scene = Scene(mode)
    scene.show((0, 450), (100, 300), (200, 350), classes=classes)
    assert scene.segmented == expected
    assert scene.found.classes == tuple(classes)


def test_a_selection_never_takes_a_post():
    scene, objects, classes = Scene("all"), [(100, 400), (120, 400)], ["post", "trunk"]
    scene.show(*objects, classes=classes)
    scene.selector.select(121, 200)  # in both boxes, and nearer to the post's middle
    assert scene.show(*objects, classes=classes) == 120
    with pytest.raises(VineSegError, match="no trunk"):
        scene.selector.select(105, 200)


@pytest.mark.parametrize(("name", "expected"), [("post", None), ("young vine", 100)])
def test_the_target_survives_a_change_of_class_unless_to_a_post(name, expected):
    scene = Scene()
    scene.show((100, 400))
    scene.selector.select(110, 200)
    assert scene.show((100, 400), classes=[name]) == expected
    assert scene.show((100, 400)) == 100
