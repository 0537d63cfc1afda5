"""`segment` on many recordings, and its map."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import make_dataclass, replace
from hashlib import sha256
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from support import bags
from support.command import instances, vine_seg

from vine_seg_ros import Pipeline, VineSegError
from vine_seg_ros.batch.inference import SegmentSettings
from vine_seg_ros.batch.journal import open_journal
from vine_seg_ros.batch.keys import run_fingerprint
from vine_seg_ros.batch.legacy_keys import legacy_keys
from vine_seg_ros.batch.outputs import ExtraOutputs
from vine_seg_ros.batch.segment import segment
from vine_seg_ros.core.images import write_image
from vine_seg_ros.core.settings import setting
from vine_seg_ros.perception.runtimes.model_folder import ModelFolder, shipped_model
from vine_seg_ros.perception.settings import DetectionSettings, ModelSettings
from vine_seg_ros.recordings.bags.bag import Bag
from vine_seg_ros.recordings.bags.types import result_types
from vine_seg_ros.recordings.settings import MapSettings
from vine_seg_ros.recordings.video import write_video

SETTINGS = SegmentSettings(ModelSettings(), DetectionSettings())


@pytest.fixture(scope="module")
def season(tmp_path_factory, view, row_bag):
    """Two bags and two videos of one name, and what one undisturbed run makes of them."""
    folder = tmp_path_factory.mktemp("season")
    inputs = [row_bag, folder / "may" / "row.mp4", folder / "june" / "row.mp4", row_bag]
    for shift, path in enumerate(inputs[1:3]):
        with write_video(path, 30) as append:
            for index in range(12):
                append(np.roll(view.image[::2, ::2], 5 * index + shift, 1))
    segment(inputs, folder / "out", SETTINGS)
    return inputs, instances(folder / "out")


def counted(inputs, out, settings=SETTINGS, stop_at=None):
    """The numbers of the frames that were worked on."""
    numbers = []

    def progress(done, total, remark):
        numbers.append(done)
        if done == stop_at:
            raise KeyboardInterrupt

    segment(inputs, out, settings, progress=progress)
    return numbers


@pytest.mark.parametrize("stop_at", [3, 8, 15])
def test_a_run_goes_on_from_the_frame_at_which_it_stopped(season, tmp_path, stop_at):
    inputs, expected = season
    with pytest.raises(KeyboardInterrupt):
        counted(inputs, tmp_path, stop_at=stop_at)
    assert not (tmp_path / "instances.json").exists()
    assert counted(inputs, tmp_path) == list(range(stop_at + 1, 41))
    assert instances(tmp_path) == expected
    assert len({each["file_name"] for each in expected["images"]}) == 40


def test_only_new_or_changed_recordings_are_worked_on_again_unless_settings_change(
    season, tmp_path
):
    inputs, out = [tmp_path / "row.mp4", season[0][0]], tmp_path / "out"
    shutil.copy(season[0][1], inputs[0])
    assert len(counted(inputs, out)) == 20
    assert len(counted([*inputs, season[0][2]], out)) == 12
    inputs[0].rename(tmp_path / "unmounted")
    assert counted(inputs, out) == []
    (tmp_path / "unmounted").rename(inputs[0])
    assert counted(inputs, out) == []
    shutil.copy(season[0][2], inputs[0])
    assert len(counted(inputs, out)) == 12
    assert len(counted(inputs, out, SegmentSettings(ModelSettings(), DetectionSettings(0.9)))) == 20


def test_another_manifest_is_another_model(season, tmp_path):
    model = shutil.copytree(shipped_model(), tmp_path / "model")
    settings, inputs = (
        SegmentSettings(ModelSettings(model=str(model)), DetectionSettings()),
        season[0][1:3],
    )
    assert len(counted(inputs, tmp_path / "out", settings)) == 24
    replace(ModelFolder.open(model).manifest, confidence=0.9).write(model)
    assert len(counted(inputs, tmp_path / "out", settings)) == 24


@pytest.fixture
def old_model(tmp_path):
    """Settings for a model folder of format 1."""
    model = shutil.copytree(shipped_model(), tmp_path / "model")
    manifest = {"classes": ("trunk", "post"), "input_size": 640, "confidence": 0.35, "int8": ()}
    (model / "manifest.json").write_text(json.dumps({"format": 1, **manifest}))
    return SegmentSettings(ModelSettings(model=str(model)), DetectionSettings())


def released_key(video, pipeline, model, runtime):
    """Spelled out as the release with format 1 models made it."""
    run = (
        f"([('.', {video.stat().st_size}, {video.stat().st_mtime_ns})], "
        "(Recipe(model=ModelSettings(runtime='auto', precision='auto', threads=0, "
        f"engine_cache='', model='{model}', detector='', layout='auto'), "
        "detection=DetectionSettings(confidence=-1.0, overlap=0.5, max_detections=100, "
        f"classes=()), topic=None), \"('{pipeline.model_hash}', "
        "Manifest(classes=('trunk', 'post'), input_size=640, confidence=0.35, int8=()))\", "
        f"'{runtime}', True))"
    )
    texts = f"PosixPath('{video}')", run
    return "".join(sha256(each.encode()).hexdigest()[:16] for each in texts) + "-1"


def test_an_earlier_releases_key_fits_only_its_own_model_and_settings(season, old_model):
    video, pipeline = season[0][1], Pipeline(old_model.model)

    def fits(key, settings=old_model):
        return key.removesuffix("-1") in legacy_keys(video, settings, pipeline)

    assert fits(as_shipped := released_key(video, pipeline, "", "openvino fp32"))
    assert not fits(as_shipped, replace(old_model, detection=DetectionSettings(0.9)))
    assert not fits(released_key(video, pipeline, "", "openvino int8"))
    pipeline.manifest = replace(pipeline.manifest, crop_widths=(64, 128))
    assert not fits(as_shipped)


def test_an_earlier_releases_results_outlast_an_unmounted_disk(season, old_model, tmp_path):
    video, pipeline = shutil.copy(season[0][1], tmp_path / "row.mp4"), Pipeline(old_model.model)
    key = released_key(video, pipeline, old_model.model.model, pipeline.runtime)
    with open_journal(tmp_path / "out") as journal:
        journal.add(key, (0, json.dumps(["a.jpg", [2, 2], 7, []])))
    video.unlink()
    write_image(tmp_path / "other.png", np.zeros((8, 8, 3), np.uint8))
    counted([video, tmp_path / "other.png"], tmp_path / "out", old_model)
    with open_journal(tmp_path / "out") as journal:
        assert journal.count(key) == 1


def test_a_key_survives_new_fields_and_other_class_names(pipeline):
    def extended(values, **given):
        new = "new", int, setting(0, "")
        later = make_dataclass("Later", [new], bases=(type(values),), frozen=True)
        return later(**vars(values), **given)

    def run(settings=SETTINGS, manifest=pipeline.manifest):
        loaded = SimpleNamespace(manifest=manifest, model_hash="abc", runtime="torch fp32")
        return run_fingerprint(settings, loaded, True)

    assert run() == run(manifest=extended(pipeline.manifest))
    assert run() != run(manifest=extended(pipeline.manifest, new=1))
    assert run() == run(replace(SETTINGS, detection=extended(SETTINGS.detection)))


@pytest.mark.parametrize("finished", [False, True])
def test_the_journal_of_an_earlier_release_is_resumed(season, old_model, tmp_path, finished):
    """Its rows are spelled out here as the release with format 1 models made them."""
    video, settings, pipeline = season[0][1], old_model, Pipeline(old_model.model)
    key = released_key(video, pipeline, settings.model.model, pipeline.runtime)
    mask = {"size": [2, 2], "counts": "13"}
    with open_journal(tmp_path / "out") as journal:
        journal.add(key, (0, json.dumps(["a.jpg", [2, 2], 7, [[[0, 0, 2, 1.5], 2, 0.5, mask]]])))
        if finished:
            journal.finish(key)
    assert counted([video], tmp_path / "out", settings) == ([] if finished else list(range(2, 13)))
    written = instances(tmp_path / "out")
    first = {"id": 1, "file_name": "a.jpg", "height": 2, "width": 2, "stamp_ns": 7}
    assert (written["images"][0], len(written["images"])) == (first, 1 if finished else 12)
    assert written["annotations"][0] == {
        "id": 1,
        "image_id": 1,
        "category_id": 2,
        "bbox": [0, 0, 2, 1.5],
        "area": 3,
        "iscrowd": 0,
        "score": 0.5,
        "segmentation": mask,
    }


def test_any_file_name_gets_through_the_journal(view, tmp_path):
    names = ['["a"].bmp', "two\nlines\u2028.bmp"]
    for name in names:
        write_image(tmp_path / "in" / name, view.image[:64, :64])
    segment([tmp_path / "in"], tmp_path, SETTINGS)
    assert [each["file_name"] for each in instances(tmp_path)["images"]] == names


@pytest.mark.parametrize(
    ("classes", "categories"), [((), {1: "trunk"}), (("person",), {1: "trunk", 3: "person"})]
)
def test_the_categories_are_the_default_and_the_kept_classes(season, tmp_path, classes, categories):
    model = shutil.copytree(shipped_model(), tmp_path / "model")
    manifest = ModelFolder.open(model).manifest
    replace(manifest, classes=("trunk", "post", "person"), default_classes=("trunk",)).write(model)
    settings = SegmentSettings(ModelSettings(model=str(model)), DetectionSettings(classes=classes))
    segment(season[0][:1], tmp_path, settings)
    assert {each["id"]: each["name"] for each in instances(tmp_path)["categories"]} == categories


def test_bad_recordings_are_listed_and_stop_no_other(season, tmp_path):
    inputs, expected = season
    (tmp_path / "cut.mp4").write_bytes(inputs[1].read_bytes()[:500])
    (tmp_path / "noise.jpg").write_bytes(b"not an image")
    bad = [tmp_path / name for name in ("cut.mp4", "absent", "noise.jpg")]
    error = vine_seg("segment", *inputs, *bad, "--out", tmp_path / "out", fails=True)
    assert "3 of 7 inputs failed" in error
    assert all(each.name in error for each in bad)
    assert instances(tmp_path / "out") == expected


def test_a_second_run_into_one_folder_and_a_damaged_journal_are_named(season, tmp_path):
    with open_journal(tmp_path), pytest.raises(VineSegError, match="another run"):
        segment(season[0], tmp_path, SETTINGS)
    (tmp_path / ".progress.sqlite").write_bytes(b"rubbish" * 100)
    with pytest.raises(VineSegError, match=r"\.progress\.sqlite: .* starts over"):
        segment(season[0], tmp_path, SETTINGS)


def test_a_cluster_that_loses_a_worker_gives_the_result_of_one_process(season, tmp_path):
    distributed = pytest.importorskip("distributed")
    import psutil

    inputs, expected = season
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        command = ["segment", *inputs, "--out", tmp_path, "--cluster", cluster.scheduler_address]
        with subprocess.Popen([sys.executable, "-m", "vine_seg_ros.cli", *command]) as run:
            while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
                assert run.poll() is None
            psutil.Process(pids[busy[0]]).kill()
        assert run.returncode == 0
    assert instances(tmp_path) == expected


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Six metres of a row with posts, stakes and a gap."""
    path = tmp_path_factory.mktemp("drive") / "row"
    vine_seg(
        "render",
        path,
        "--seed",
        7,
        "--frames",
        45,
        "--speed",
        2,
        "--noisy",
        "--width",
        480,
        "--height",
        360,
    )
    return path


@pytest.mark.parametrize(("depth", "limit"), [("", 0.04), ("none", 0.1)])
def test_a_map_has_the_rendered_vines_and_their_gaps(drive, tmp_path, depth, limit):
    vine_seg("segment", drive, "--out", tmp_path, "--map", "--bag", "--depth", depth)
    assert (tmp_path / "vines.csv").read_text().startswith("id,x,y,z,diameter\n")
    found, true = (
        np.loadtxt(each, delimiter=",", skiprows=1)
        for each in (tmp_path / "vines.csv", drive / "truth.csv")
    )
    errors = np.linalg.norm(found[:, None, 1:4] - true[:, 1:4], axis=2)
    assert abs(len(found) - len(true)) <= 1
    assert np.median(errors.min(0)) < limit
    spacings = np.diff(true[:, 1])
    gaps = ElementTree.parse(tmp_path / "plan.svg").findall(".//*[@class='gap']")
    assert len(gaps) == (np.round(spacings / np.median(spacings)) - 1).sum() > 0

    result_types()
    bag = Bag(tmp_path / "bag")
    trunks = [each.parse() for each in bag.messages(["/trunk_segmenter/trunks"])]
    assert {each.id for frame in trunks for each in frame.detections} >= {
        str(int(n)) for n in found[:, 0]
    }
    assert bag.first("/trunk_segmenter/markers").markers[0].header.frame_id == "odom"


def test_a_map_says_what_it_lacks(drive, season, tmp_path):
    bags.ros2(tmp_path / "bare", range(2))
    for inputs, settings, reason in (
        ([season[0][1]], {}, "needs a bag"),
        ([tmp_path / "bare"], {}, "needs CameraInfo"),
        ([drive, drive], {}, "one bag"),
        ([drive], {"depth": "/other"}, "choose --depth from: /camera/aligned"),
    ):
        with pytest.raises(VineSegError, match=reason):
            segment(
                inputs, tmp_path / "out", SETTINGS, extras=ExtraOutputs(map=MapSettings(**settings))
            )
    error = vine_seg(
        "segment",
        season[0][0],
        "--out",
        tmp_path / "out",
        "--map",
        "--odom-frame",
        "world",
        fails=True,
    )
    assert "needs TF from base_link to world" in error
    assert not list((tmp_path / "out").glob("[!.]*"))
