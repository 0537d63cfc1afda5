import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command import vine_seg
from support.projects import picture

from vine_seg_ros import VineSegError
from vine_seg_ros.core.images import write_image
from vine_seg_ros.core.tables import read_table
from vine_seg_ros.labelling.gaze.label import fixations_in
from vine_seg_ros.labelling.gaze.scene import fixated_frames
from vine_seg_ros.labelling.gaze.settings import FixationSettings
from vine_seg_ros.recordings.video import write_video

# At 100 Hz: two fixations of half a second, with a glance between them that is too short.
TIMES = np.arange(110) / 100
POINTS = np.repeat([(0.25, 0.75), (0.9, 0.9), (0.5, 0.25)], (50, 10, 50), 0)


def table(path, header, row, times=TIMES, points=POINTS):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (row(t, x, y) for t, (x, y) in zip(times.tolist(), points.tolist(), strict=True))
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def video(path, shape=(720, 1280), frames=11):
    with write_video(path, 10) as append:
        for index in range(frames):
            append(np.full((*shape, 3), 20 * index % 256, np.uint8))


def seen(path, **settings):
    """Each fixated frame's index, and the pixel of its first fixation."""
    gaze, fixations = fixations_in(path, FixationSettings(**settings))
    return [
        (frame.index, *points[0].round().tolist())
        for frame, points in fixated_frames(gaze, fixations)
    ]


@pytest.mark.parametrize(
    "header",
    ["gaze_timestamp,world_index", "world_timestamp,world_index", "timestamp,index"],
)
def test_pupil_core_counts_from_the_bottom_under_each_of_its_headers(tmp_path, header):
    table(
        tmp_path / "exports" / "000" / "gaze_positions.csv",
        f"{header},confidence,norm_pos_x,norm_pos_y,base_data",
        lambda t, x, y: f"{5000 + t},{int(t * 10)},0.9,{x},{y},",
    )
    video(tmp_path / "world.mp4")
    assert seen(tmp_path) == [(2, 320, 180), (8, 640, 540)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("t,x,y", lambda t, x, y: f"{t},{x},{y}"),
        ("t;x;y", lambda t, x, y: f"{t};{x};{y}".replace(".", ",")),
        ("Walk 1\n\nTime\tX\tY", lambda t, x, y: f"{t * 1e3}\t{x * 1280}\t{y * 720}"),
        ("timestamp,gaze x,gaze y", lambda t, x, y: f"{t * 1e6:.0f},{x},{y}"),
        ("x,y,t_ns", lambda t, x, y: f"{x},{y},{t * 1e9:.0f}"),
        (
            "timestamp\tframe_idx\tnorm_pos_x\tnorm_pos_y",
            lambda t, x, y: f"{9e4 + t * 1e3}\t{int(t * 10)}\t{x}\t{y}",
        ),
        (
            "Recording timestamp [μs]\tSensor\tGaze point X [MCS px]\tGaze point Y [MCS px]",
            lambda t, x, y: (
                f"{t * 1e6:.0f}\tEye Tracker\t{x * 1280}\t{y * 720}\n{t * 1e6:.0f}\tGyro\t\t"
            ),
        ),
    ],
)
def test_top_left_tables_give_the_same_fixations_in_any_unit(tmp_path, header, row):
    video(tmp_path / "walk.mp4")
    assert seen(table(tmp_path / "gaze.csv", header, row)) == [(2, 320, 540), (8, 640, 180)]


def test_an_origin_that_could_be_either_is_asked_for(tmp_path):
    video(tmp_path / "walk.mp4")
    path = table(tmp_path / "a.csv", "t,norm_pos_x,norm_pos_y", lambda t, x, y: f"{t},{x},{y}")
    with pytest.raises(VineSegError, match="--origin"):
        seen(path)
    assert seen(path, origin="bottom-left")[0] == (2, 320, 180)


def test_tobii_glasses_2_follow_the_videos_clock_and_may_be_cut_off(tmp_path, caplog):
    lines = [{"ts": 7_300_000, "s": 0, "vts": 300_000}]
    lines += [
        {"ts": int(7e6 + t * 1e6), "s": 0, "gp": p}
        for t, p in zip(TIMES, POINTS.tolist(), strict=True)
    ]
    lines += [
        {"ts": 9_000_000, "s": 1, "gp": [0, 0]},
        {"ts": 9_000_000, "s": 0, "pd": 3, "eye": "left"},
    ]
    (folder := tmp_path / "segments" / "1").mkdir(parents=True)
    text = "".join(json.dumps(each) + "\n" for each in lines)
    (folder / "livedata.json.gz").write_bytes(gzip.compress(text.encode())[:-9])
    video(folder / "fullstream.mp4", (1080, 1920))
    assert seen(tmp_path) == [(2, 480, 810), (8, 960, 270)]
    assert "cut off" in caplog.text


def neon(folder):
    start = 1_700_000_000 * 10**9
    table(
        folder / "gaze.csv",
        "section id,recording id,timestamp [ns],gaze x [px],gaze y [px],worn,fixation id,blink id",
        lambda t, x, y: f"s,r,{start + int(t * 1e9)},{x * 1600},{y * 1200},1.0,,",
    )
    stamps = (f"s,r,{start + (index - 3) * 10**8}\n" for index in range(14))
    (folder / "world_timestamps.csv").write_text(
        "section id,recording id,timestamp [ns]\n" + "".join(stamps)
    )
    return folder


def test_neon_finds_its_frames_by_their_timestamps(tmp_path):
    video(neon(tmp_path) / "a1b2_0.0-1.4.mp4", (1200, 1600), 14)
    assert seen(tmp_path) == [(5, 400, 900), (11, 800, 300)]


@pytest.mark.parametrize(
    ("shape", "frames", "said"),
    [((720, 1280), 14, "not from the scene camera"), ((1200, 1600), 40, "not the recording's own")],
)
def test_gaze_is_never_applied_to_another_cameras_frames(tmp_path, shape, frames, said):
    video(neon(tmp_path) / "robot.mp4", shape, frames)
    assert said in vine_seg("gaze", tmp_path, "--project", tmp_path / "p", fails=True)
    assert not (tmp_path / "p").exists()


def test_times_that_do_not_overlap_are_an_error_with_both_ranges(tmp_path):
    video(tmp_path / "walk.mp4")
    path = table(tmp_path / "a.csv", "t,x,y", lambda t, x, y: f"{t + 500},{x},{y}")
    with pytest.raises(VineSegError, match=r"from 500.000 to 501.090 s and .* from 0.000 to 1.100"):
        seen(path)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (",,1,1,", "no gaze point"),
        ("NaN,nan,1,1,", "no gaze point"),
        ("0.5,0.5,0.2,1,", "low confidence"),
        ("0.5,0.5,1,0,", "not worn"),
        ("0.5,0.5,1,1,3", "blinks"),
    ],
)
def test_unusable_samples_give_no_fixation_and_are_counted(tmp_path, cells, reason):
    path = table(
        tmp_path / "a.csv", "t,x,y,confidence,worn,blink id", lambda t, x, y: f"{t},{cells}"
    )
    gaze, fixations = fixations_in(path, FixationSettings())
    assert (fixations, gaze.dropped) == ([], {reason: 110})


@pytest.mark.parametrize(
    "header",
    [
        "t,x,y,file_name",
        "Recording timestamp,Gaze point X (MCSnorm),Gaze point Y (MCSnorm),Presented Media name",
    ],
)
def test_a_screen_trackers_table_names_its_images(tmp_path, header):
    for name in "ab":
        write_image(tmp_path / "images" / f"{name}.png", picture(0, (40, 80)))
    path = table(
        tmp_path / "a.csv",
        header,
        lambda t, x, y: f"{t},{x},{y},{'a.png' if t < 0.55 else 'B.PNG'}",
    )
    assert seen(path) == [(0, 20, 30), (1, 40, 10)]


@given(st.sampled_from([30, 50, 120, 200, 600]), st.floats(0, 0.15), st.integers(0, 99))
def test_a_drifting_noisy_fixation_counts_by_its_duration_at_any_rate(
    tmp_path_factory, rate, drift, seed
):
    times = np.arange(int(1.2 * rate)) / rate
    points = (
        np.where(times[:, None] < 0.2, 0.1, np.where(times[:, None] < 0.55, 0.4, 0.7))
        + drift * times[:, None]
    )
    points = points + np.random.default_rng(seed).normal(0, 0.001, (len(times), 2))
    path = table(
        tmp_path_factory.mktemp("t") / "a.csv",
        "t,x,y",
        lambda t, x, y: f"{t},{x},{y}",
        times,
        points,
    )
    starts = [each.start for each in fixations_in(path, FixationSettings())[1]]
    assert starts == pytest.approx([0.2, 0.55], abs=0.04)


@pytest.mark.parametrize(
    ("folder", "name", "samples"),
    [
        ("plain_table", "a plain table", 100),
        ("pupil_core", "Pupil Core", 2054),
        ("pupil_invisible", "Pupil Invisible", 3385),
        ("tobii_glasses_3", "Tobii Pro Glasses 3", None),
    ],
)
def test_info_reads_every_real_recording(data, folder, name, samples):
    facts = json.loads(vine_seg("info", data / "gaze" / folder, "--json"))
    samples = samples or gzip.decompress(
        (data / "gaze" / folder / "gazedata.gz").read_bytes()
    ).count(b"\n")
    assert (facts["format"], facts["samples"], facts["damage"]) == (name, samples, [])
    assert facts["fixations"] >= 2


def agreement(folder):
    """How much of our fixations' time is the maker's too, and of their long ones' time ours."""
    gaze, ours = fixations_in(folder, FixationSettings())
    columns = {
        "start": ("start_timestamp_[ns]", "start_timestamp"),
        "ms": ("duration_[ms]", "duration"),
    }
    rows = [row for _, row in read_table(folder / "fixations.csv", columns)]
    starts = np.array([float(row["start"]) for row in rows]) / (
        1 if gaze.format == "Pupil Core" else 1e9
    )
    spans = np.column_stack([starts, starts + [float(row["ms"]) / 1000 for row in rows]])

    def within(spans):
        return np.any([(gaze.times >= start) & (gaze.times <= end) for start, end in spans], 0)

    own = within([(each.start, each.end) for each in ours])
    # Pupil Player cuts every fixation at 220 ms; pieces with no saccade between them are one.
    runs = np.split(spans, np.flatnonzero(spans[1:, 0] - spans[:-1, 1] > 0.02) + 1)
    long = [(run[0, 0], run[-1, 1]) for run in runs if run[-1, 1] - run[0, 0] >= 0.275]
    return within(spans)[own].mean(), own[within(long)].mean(), len(ours), len(long)


@pytest.mark.parametrize(("folder", "least"), [("pupil_invisible", 0.9), ("pupil_core", 0.7)])
def test_our_fixations_agree_with_the_makers_own(data, folder, least):
    print(shares := agreement(data / "gaze" / folder))
    assert min(shares[:2]) > least
