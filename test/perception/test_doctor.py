import getpass
import os
import re
import shutil
import socket

import pytest

from vine_seg_ros import VineSegError
from vine_seg_ros.core.machine import jetson
from vine_seg_ros.perception.doctor import machine
from vine_seg_ros.perception.doctor import report as doctor
from vine_seg_ros.perception.runtimes.model_folder import shipped_model
from vine_seg_ros.perception.settings import ModelSettings


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr(doctor, "RUNS", 3)


@pytest.fixture
def orin(monkeypatch, tmp_path):
    """The files and the command by which a Jetson describes itself."""
    files = {
        "release": "# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic",
        "board": "NVIDIA Jetson Orin Nano Developer Kit\0",
        "17000000.gpu/min_freq": "306000000\n",
        "17000000.gpu/max_freq": "624750000\n",
        "nvpmodel": "#!/bin/sh\nprintf 'NV Power Mode: 15W\\n0\\n'",
    }
    (tmp_path / "17000000.gpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(jetson, "RELEASE_FILE", tmp_path / "release")
    monkeypatch.setattr(jetson, "CLOCKS_FOLDER", tmp_path)
    monkeypatch.setattr(machine, "BOARD_FILE", tmp_path / "board")
    return tmp_path


def report(**settings):
    """The lines by their heading, for one runtime."""
    lines = doctor.report(ModelSettings(**{"runtime": "tensorrt", **settings}))
    return {line[:17].strip(): line[18:] for line in lines}


def numbers(text):
    return list(map(float, re.findall(r"\d+\.\d+", text)))


def test_the_report_has_a_jetsons_versions_power_stages_and_agreement(fake_gpu, orin):
    lines = report()
    assert lines["Jetson"] == "NVIDIA Jetson Orin Nano Developer Kit, L4T 36.4.3"
    assert lines["power mode"] == "15W"
    assert lines["GPU clock"].startswith("306 to 624 MHz; `sudo jetson_clocks`")
    assert re.match(r"numpy \d.*OpenCV \d.*onnxruntime", lines["packages"])
    assert re.fullmatch(r"ok, .* ms a frame: tensorrt fp16", lines["tensorrt"])
    stages = numbers(lines["stages, in ms"])
    assert len(stages) == 4
    assert 0 < sum(stages) <= 2 * numbers(lines["frames"])[1]
    for name in ("detector", "segmenter"):
        assert "the worst of" in lines[name]
        assert 0 < numbers(lines[name])[0] < 5
    assert numbers(lines["the timed frame"])[0] > 0.98


def test_fixed_clocks_and_missing_tools_are_reported(orin):
    (orin / "17000000.gpu" / "min_freq").write_text("624750000\n")
    assert machine.describe_machine()["GPU clock"] == "fixed at 624 MHz"
    shutil.rmtree(orin / "17000000.gpu")
    (orin / "nvpmodel").write_text("#!/bin/sh\nexit 1")
    (orin / "board").unlink()
    facts = machine.describe_machine()
    assert all("unknown" in facts[name] for name in ("Jetson", "power mode", "GPU clock"))


def test_an_engine_that_is_wrong_at_a_shape_that_its_probe_lacks_fails(fake_gpu):
    fake_gpu.set(FAKE_TRT_FAULT="padding")
    lines = []
    with pytest.raises(VineSegError, match="tensorrt gives wrong results"):
        lines.extend(doctor.report(ModelSettings(runtime="tensorrt")))
    assert [line for line in lines if re.match(r"tensorrt +WRONG", line)]


def test_a_failed_build_is_reported_without_private_names_and_tried_again(
    fake_gpu, monkeypatch, tmp_path
):
    monkeypatch.setenv("HOME", str(tmp_path / "Ana Silva"))
    model = shutil.copytree(shipped_model(), tmp_path / "Ana Silva" / "da quinta" / "model")
    fake_gpu.set(FAKE_TRT_FAULT="fp16 build")
    lines = report(model=str(model))
    assert lines["tensorrt"].endswith("tensorrt fp32")
    assert lines["warning"].endswith("cannot build an engine from segmenter.fp16.onnx")
    words = set(re.findall(r"[\w-]+", " ".join(lines.values())))
    private = {"Ana", "Silva", "quinta", tmp_path.name, getpass.getuser(), socket.gethostname()}
    assert words.isdisjoint(private)

    fake_gpu.set(FAKE_TRT_FAULT="")
    assert report(model=str(model))["tensorrt"].endswith("tensorrt fp16")


def test_without_a_cpu_runtime_the_probes_are_the_check(fake_gpu, monkeypatch):
    monkeypatch.setattr(doctor, "_float32_on_the_cpu", lambda settings: None)
    lines = report()
    assert "off float32 on its probe" in lines["segmenter"]
    assert "the timed frame" not in lines
