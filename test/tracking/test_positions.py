"""The geometry alone, on the renderer's own masks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.drives import OPTICAL, SHAPE, Shot

from vine_seg_ros import VineSegError
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Vine
from vine_seg_ros.geometry.poses import pose_at, transform_points
from vine_seg_ros.tracking.localisation import observe
from vine_seg_ros.tracking.rows import Candidate, gaps_between, nearest_rows
from vine_seg_ros.tracking.surface import surface_of
from vine_seg_ros.tracking.target_selector import TargetSelector
from vine_seg_ros.tracking.track import TrackState
from vine_seg_ros.tracking.tracker import Tracker


def seen(shot, camera_state, found=None, tracker=None):
    """The trunks of the near row, by instance."""
    tracker, found = tracker or Tracker(), shot.view.trunks if found is None else found
    trunks = tracker.locate(tracker.associate(found, shot.stamp, camera_state), camera_state)
    return {each.index: each for each in trunks if each.distance < 2.5}


def instances(labels):
    masks = [labels == each for each in np.unique(labels)[1:]]
    boxes = np.array([cv2.boundingRect(each.view(np.uint8)) for each in masks])
    boxes[:, 2:] += boxes[:, :2]
    patches = (m[y1:y2, x1:x2].copy() for m, (x1, y1, x2, y2) in zip(masks, boxes, strict=True))
    return replace(Instances.of_boxes(labels.shape, np.float32(boxes)), patches=tuple(patches))


@pytest.mark.parametrize(("depth", "limit"), [(True, 0.03), (False, 0.05)])
def test_bases_and_diameters_are_those_of_the_rendered_trunks(depth, limit):
    shot = Shot()
    trunks = seen(shot, shot.camera_state(depth))
    assert len(trunks) >= 2
    for index, trunk in trunks.items():
        tube = shot.view.tubes[index]
        assert np.linalg.norm(trunk.base - tube.axis[0]) < limit
        assert trunk.diameter == pytest.approx(tube.diameter, rel=0.2)
        assert np.linalg.eigvalsh(trunk.covariance).min() > 0
        assert not trunk.flag


def test_distortion_binning_and_a_region_of_interest_are_honoured():
    shot, distortion = Shot(), np.array([-0.3, 0.08, 0, 0, 0])
    plain = np.array([each.base for each in seen(shot, shot.camera_state()).values()])
    # The sensor has twice the pixels, of which a part is read out, binned and distorted.
    full = shot.camera.model.matrix * [[2], [2], [1]] + [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    pixels = np.dstack(np.meshgrid(np.arange(420), np.arange(340))) * 2 + (100.5, 20.5)
    straight = cv2.undistortPoints(
        pixels.reshape(-1, 1, 2), full, distortion, P=shot.camera.model.matrix
    )
    labels, depth = (
        cv2.remap(each, np.float32(straight).reshape(340, 420, 2), None, cv2.INTER_NEAREST)
        for each in (shot.view.trunks.label_image(), shot.millimetres)
    )
    shot.depth = shot.make.image(shot.header, depth, "16UC1")
    roi = replace(shot.info.roi, x_offset=100, y_offset=20, width=840, height=680)
    sensor = {"width": 960, "height": 720, "binning_x": 2, "binning_y": 2, "roi": roi}
    worst = []
    for coefficients in (distortion, np.zeros(5)):
        shot.info = replace(shot.info, k=full.ravel(), d=coefficients, **sensor)
        trunks = seen(shot, shot.camera_state(shape=labels.shape), instances(labels)).values()
        worst.append(max(np.linalg.norm(plain - each.base, axis=1).min() for each in trunks))
    assert worst[0] < 0.025 < worst[1] / 2


def test_a_rectified_topic_uses_the_projection_matrix():
    shot = Shot()
    shot.info = replace(shot.info, k=shot.info.k * 2, d=np.full(5, 0.1))
    model = shot.camera_state(topic="/camera/image_rect_color").camera_model
    assert (model.focal[0], model.is_distorted) == (
        pytest.approx(shot.camera.model.focal[0]),
        False,
    )


def test_millimetres_and_metres_give_the_same_base():
    shot = Shot()
    camera_state = shot.camera_state()
    first, second = (
        observe(shot.view.trunks, replace(camera_state, depth=each)).bases[0]
        for each in (shot.millimetres, np.float32(shot.millimetres) / 1000)
    )
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_unknown_and_bleeding_depths_are_left_out_and_all_unknown_is_no_depth():
    shot = Shot()
    camera_state, index = shot.camera_state(), min(seen(shot, shot.camera_state()))
    found, depth = shot.view.trunks.take([index]), shot.view.depth.copy()
    for row, value in enumerate([0, np.nan, np.inf]):
        depth[row::5] = value
    depth[cv2.erode(found.mask(0).view(np.uint8), np.ones((1, 5))) < found.mask(0)] = 4
    observed = observe(found, replace(camera_state, depth=depth))
    assert observed.from_depth[0]
    assert shot.error(transform_points(camera_state.robot_in_odom, observed.bases[0])) < 0.02

    blind = replace(camera_state, depth=np.zeros(SHAPE, np.uint16))
    assert not observe(found, blind).from_depth[0]
    on_the_ground = replace(
        blind, camera_in_robot=pose_at(np.zeros(3), camera_state.camera_in_robot[:3, :3])
    )
    assert not observe(found, on_the_ground).valid[0]


def test_depth_finds_the_ground_even_if_the_robots_frame_is_not_on_it():
    shot = Shot()
    shot.mount.transforms[0].transform.translation.z -= 0.25
    shot.odometry.transforms[0].transform.translation.z += 0.25
    for camera_state in (shot.camera_state(), shot.camera_state(depth=False, ground_offset=0.25)):
        assert max(shot.error(each.base) for each in seen(shot, camera_state).values()) < 0.04


def test_a_base_that_is_not_seen_is_flagged_and_without_depth_unknown():
    shot = Shot(0.6, distance=0.5)
    near = int(np.argmax(shot.view.trunks.boxes[:, 3] - shot.view.trunks.boxes[:, 1]))
    trunk = seen(shot, shot.camera_state())[near]
    assert (trunk.flag, shot.error(trunk.base) < 0.08) == ("outside", True)
    assert near not in seen(shot, shot.camera_state(depth=False))

    shot = Shot()
    index = min(seen(shot, shot.camera_state()))
    found = shot.view.trunks.take([index])
    found.patches[0][-45:] = False  # behind leaves
    trunk = seen(shot, shot.camera_state(), found)[0]
    assert (trunk.flag, shot.error(trunk.base) < 0.08) == ("hidden", True)


def test_a_box_without_a_mask_has_a_base_but_no_diameter():
    shot = Shot()
    trunks = seen(
        shot, shot.camera_state(), Instances.of_boxes(SHAPE, shot.view.trunks.boxes)
    ).values()
    assert np.median([shot.error(each.base) for each in trunks]) < 0.15
    assert all(np.isnan(each.diameter) for each in trunks)


def test_odd_boxes_and_masks_break_nothing():
    shot = Shot()
    boxes = np.float32([[0, 0, 0, 0], [480, 360, 480, 360], [0, 0, 480, 360], [5, 0, 6, 1]])
    bare = Instances.of_boxes(SHAPE, boxes)
    sizes = (bare.bounds[:, 2:] - bare.bounds[:, :2])[:, ::-1]
    for fill in (False, True):
        masked = replace(bare, patches=tuple(np.full(each, fill) for each in sizes))
        for found in (bare, masked, bare.take([])):
            trunks = seen(shot, shot.camera_state(), found).values()
            assert all(np.isfinite(each.base).all() for each in trunks)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda shot: setattr(shot, "info", None), "CameraInfo on /camera_info"),
        (lambda shot: shot.info.k.fill(0), "not calibrated"),
        (lambda shot: setattr(shot.info, "width", 640), "is for 640×360"),
        (lambda shot: shot.odometry.transforms.clear(), "TF from base_link to odom"),
        (lambda shot: setattr(shot.depth, "header", shot.make.header(10**10, "ir")), "is in ir"),
        (lambda shot: setattr(shot.depth, "header", shot.make.header(0, OPTICAL)), "-10.00 s"),
        (lambda shot: setattr(shot.depth, "encoding", "rgb8"), "must be 16UC1"),
        (lambda shot: setattr(shot.depth, "height", 100), "proportions"),
        (
            lambda shot: vars(shot.mount.transforms[0].transform.rotation).update(
                x=0, y=0, z=0, w=1
            ),
            "upright",
        ),
    ],
)
def test_what_is_missing_or_unfit_is_named(spoil, reason):
    shot = Shot()
    spoil(shot)
    with pytest.raises(VineSegError, match=reason):
        shot.camera_state()


def test_results_can_be_wanted_in_a_moving_frame():
    shot = Shot(2.0)
    fixed, moving = (seen(shot, shot.camera_state(target=each)) for each in ("odom", "base_link"))
    for index, trunk in fixed.items():
        np.testing.assert_allclose(moving[index].base, trunk.base - (2, -1.3, 0), atol=1e-6)


def test_the_surface_is_bark_and_nothing_behind_it():
    shot = Shot()
    camera_state = replace(
        shot.camera_state(), depth=cv2.blur(np.minimum(shot.view.depth, 20), (5, 5))
    )
    index, trunk = min(seen(shot, camera_state).items(), key=lambda pair: pair[1].distance)
    tube, points = shot.view.tubes[index], surface_of(trunk, shot.view.trunks, camera_state)
    axis = np.column_stack([np.interp(points[:, 2], tube.axis[:, 2], each) for each in tube.axis.T])
    assert len(points) > 500
    assert np.linalg.norm(points - axis, axis=1).max() < tube.radii.max() + 0.04


def test_ids_survive_a_long_occlusion_a_return_and_long_steps_and_reset_with_time():
    tracker, ids = Tracker(), {}
    places = [0, 0.1, 0.2, 0.3, 0.9, 1.5, 2.1, 2.7, 3.3, 1.0, 0.2]
    for step, travelled in enumerate(places, 1):
        shot = Shot(travelled, stamp=step * 2 * 10**9)
        found = shot.view.trunks.take([]) if travelled == 0.9 else None
        for index, trunk in seen(shot, shot.camera_state(), found, tracker).items():
            ids.setdefault(shot.view.tubes[index].axis[0, 0], set()).add(trunk.id)
    assert len(ids) >= 5
    assert all(len(each) == 1 for each in ids.values())
    assert len(set.union(*ids.values())) == len(ids)
    assert tracker.associate(shot.view.trunks, 1, None).found.ids == tuple(
        range(1, len(shot.view.trunks) + 1)
    )


def test_vines_are_forgotten_behind_the_robot():
    shot, removed = Shot(), []
    tracker, camera_state = Tracker(removed.append), shot.camera_state()
    for step in range(400):
        odometry = pose_at(np.array([step // 4 * 7.0, 0, 0]))
        shot.stamp += 10**9
        seen(
            shot,
            replace(camera_state, robot_in_odom=odometry, robot_in_target=odometry),
            tracker=tracker,
        )
    assert len(tracker.landmarks.ids) < 20 < 200 < len(removed)


def test_the_nearest_is_by_distance_once_that_is_known():
    class Pipeline:
        def segment(self, image, found, only):
            self.chosen = only
            return found

    shot, tracker, selector, pipeline = Shot(), Tracker(), TargetSelector(), Pipeline()
    camera_state = shot.camera_state()
    near, far = sorted(seen(shot, camera_state).values(), key=lambda each: each.distance)[:2]
    found = shot.view.trunks.take([near.index, far.index])
    found.patches[0][-60:] = False
    boxes = found.boxes - [[0, 0, 0, 60], [0, 0, 0, 0]]  # the near one's base is hidden
    found = replace(
        found, boxes=np.float32(boxes), patches=(found.patches[0][:-60], found.patches[1])
    )
    choices = []
    for step in range(2):
        tracked = tracker.associate(found, step, camera_state)
        tracker.locate(selector.segment(pipeline, None, tracked, "nearest")[0], camera_state)
        choices += pipeline.chosen
    assert choices == [1, 0]


@pytest.mark.parametrize("heading", [0, 0.7, np.pi / 2, 3])
def test_a_map_has_the_nearest_row_on_each_side_with_their_gaps(heading):
    rng, turn = np.random.default_rng(0), np.exp(1j * heading)
    places = [
        (x, y)
        for x in range(40)
        for y in (1, -1.2, 3.2)
        if (x, y) not in {(7, 1), (20, -1.2), (21, -1.2)}
    ]
    places.append((3, 1))  # seen again

    def point(x, y):
        return np.array([((x + 1j * y) * turn).real, ((x + 1j * y) * turn).imag, 0])

    candidates = [
        Candidate(Vine(n, point(x, y) + rng.normal(0, 0.03, 3), 0.05), point(x - 0.3, 0), 20, 0.6)
        for n, (x, y) in enumerate(places, 1)
    ]
    candidates.append(Candidate(Vine(35, point(11.4, 1), 0.05), point(11, 0), 8, 0.6))  # a post
    candidates.append(Candidate(Vine(201, point(38, -0.5), 0.05), point(38, 0), 4, 0.4))  # a shadow
    vines = nearest_rows(candidates)
    assert len(vines) == 77
    gaps = sorted((x + 1j * y for x, y in gaps_between(vines)), key=abs)
    np.testing.assert_allclose(np.array(gaps) / turn, [7 + 1j, 20 - 1.2j, 21 - 1.2j], atol=0.1)
    assert nearest_rows([]) == gaps_between([]) == gaps_between(vines[:1]) == []


def test_a_box_that_keeps_standing_elsewhere_gets_a_new_id_and_the_right_position():
    shot, tracker = Shot(), Tracker()
    camera_state = shot.camera_state()
    found = shot.view.trunks.take([min(seen(shot, camera_state))])
    leaf = replace(camera_state, depth=shot.millimetres * 0.0006)  # in front of it, at first
    results = [seen(shot, each, found, tracker).get(0) for each in [leaf] * 4 + [camera_state] * 8]
    assert [each and each.id for each in results] == [1] * 4 + [None] * 5 + [2] * 3
    assert shot.error(results[-1].base) < 0.03
    assert tracker.associate(found, shot.stamp, camera_state).state_of(1) is TrackState.REMOVED


def test_a_post_is_no_vine_even_where_a_known_vine_stands():
    shot, removed = Shot(), []
    tracker, camera_state = Tracker(removed.append), shot.camera_state()
    pair = shot.view.trunks.take(sorted(seen(shot, camera_state))[:2])

    def show(*classes):
        tracked = tracker.associate(replace(pair, classes=classes), shot.stamp, camera_state)
        return tracked.found.ids, [each.id for each in tracker.locate(tracked, camera_state)]

    assert [show("post", "trunk") for _ in range(4)] == [((1, 2), [2])] * 4
    assert [show("post", "post") for _ in range(4)] == [((1, 3), [])] * 4
    assert show("post", "trunk") == ((1, 2), [2])
    tracker.finish()
    assert [(each.id, each.observations) for each in removed] == [(2, 5)]
