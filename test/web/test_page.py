"""The page in a real browser, with the real model."""

import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from support.command import instances
from support.page import serving
from support.projects import add, block, thing

from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.prompts import click_point
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.simulation.renderer import render
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard

TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "device_scale_factor": 2}


@pytest.fixture(scope="module")
def served(tmp_path_factory, sam):
    """One server for the tests that each bring a frame of their own."""
    with Project.open(tmp_path_factory.mktemp("served"), create=True) as project:
        project.class_id("trunk")
        with serving(project.folder) as address:
            yield project, address


@pytest.fixture
def own(served, visit):
    """Opens a new frame with these objects, and gives the person and a function for its labels."""
    project, address = served

    def open_frame(*objects, image=None, name=None, **device):
        seed = sum(1 for _ in project.entries())
        frame = (
            add(project, seed, name) if image is None else project.add(Frame(image, "a.png"), "")[0]
        )
        project.edit(frame, FrameLabels(objects, "proposed"))
        return visit(f"{address}#{frame}", **device).ready(), lambda: project.read(frame)[1]

    return open_frame


def test_from_an_empty_project_to_an_export(project, sam, view, visit):
    masks = sorted(map(view.trunks.mask, range(len(view.trunks))), key=np.sum, reverse=True)
    (x, y), other = (click_point(each).astype(int).tolist() for each in masks[:2])
    with serving(project.folder, "--steps", 4, "--resolution", 256) as address:
        person = visit(address)
        page = person.page
        expect(page.locator("#empty")).to_contain_text(
            f"vine-seg collect my_bag --project {project.folder}"
        )
        with project.database.writing():
            project.add(Frame(view.image, "first.png"), "rendered")
            for step in (1, 2, 3):
                project.add(
                    Frame(render(Vineyard(1), robot_camera((240, 320), step)).image, "next.png"), ""
                )
        proposals = len(person.ready().saved()["objects"])
        assert proposals > 2

        person.click(x, y)  # selects the proposal
        person.click(x, y)
        (clicked,) = (each for each in person.saved()["objects"] if each["state"] == "clicked")
        assert clicked["clicks"] == [[x + 0.5, y + 0.5, 1]]
        trim = x, y + 25
        assert rle.decode(project.read(1)[1].objects[clicked["index"]].mask)[trim[::-1]]
        person.click(*trim, button="right")
        page.mouse.move(*person.on_screen(*other))
        person.press("x")
        assert len(person.saved()["objects"]) == proposals - 1
        person.press("z")
        assert len(person.saved()["objects"]) == proposals
        person.press("y", "Enter")
        person.wait("editor.frame.id == 2")
        expect(page.locator("#counts")).to_have_text(
            f"1 of 4 frames done, {proposals - 4} clicks saved"
        )
        while project.entry(4).state == "waiting":  # it is prefetched, unseen
            page.wait_for_timeout(100)

        page.reload()
        assert person.ready().saved()["id"] == 2
        expect(page.locator("#strip [data-state=reviewed]")).to_have_count(1)
        page.click("#export")
        page.click("#export-dialog .primary")
        expect(page.locator("#job-text")).to_contain_text(
            f"Wrote {proposals - 1} objects in 1 frames"
        )
        exported = [
            rle.decode(each["segmentation"])
            for each in instances(project.folder / "exports" / "coco")["annotations"]
        ]
        assert [
            sum(mask[row, column] for mask in exported) for column, row in ((x, y), trim, other)
        ] == [1, 0, 0]

        page.click("#teach")
        page.click("#job-cancel")
        expect(page.locator("#job-text")).to_contain_text("cancelled")
        page.click("#label")
        expect(page.locator("#job-text")).to_contain_text("No frame was waiting")
        person.press("g")
        expect(page.locator("#cards figure")).to_have_count(3)
        ids = project.doubtful_first("proposed")
        before = len(project.read(ids[0])[1].kept)
        page.locator("#cards .crops svg").first.click()
        page.locator("#cards input").last.uncheck()
        page.click("#grid-accept")
        person.saved()
        assert [project.entry(each).state for each in ids] == ["reviewed", "reviewed", "proposed"]
        assert len(project.read(ids[0])[1].kept) == before - 1
        page.click("#teach")
        expect(page.locator("#job-text")).to_contain_text("Taught trunk on 3 frames")


@pytest.mark.parametrize("ratio", [1, 1.25, 3])
def test_a_click_lands_on_the_pixel_that_the_screen_shows(own, ratio):
    image = np.zeros((150, 201, 3), np.uint8)
    image[0, 0] = round(ratio * 4)  # makes it another frame
    spots = [(137, 61), (20, 131), (199, 1)]
    for x, y in spots:
        image[y, x] = 0, 255, 0
    person, labels = own(image=image, device_scale_factor=ratio)
    for (x, y), wheel in zip(spots, (0, -400, -1300), strict=True):
        person.press("f", "Escape")
        person.page.mouse.move(*person.on_screen(x, y))
        person.page.mouse.wheel(0, wheel)
        person.page.keyboard.down("h")
        box = person.page.locator("#canvas").bounding_box()
        person.page.mouse.move(box["x"] + 300, box["y"] + 300)
        person.page.mouse.down()
        person.page.mouse.move(box["x"] + 287, box["y"] + 341, steps=2)  # pans
        person.page.mouse.up()
        person.page.wait_for_timeout(100)
        shot = cv2.imdecode(np.frombuffer(person.page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
        person.page.keyboard.up("h")
        green = ((shot[..., 1] > 128) & (shot[..., 0] < 40) & (shot[..., 2] < 40)).view(np.uint8)
        seen = (cv2.connectedComponentsWithStats(green)[3][1:] + 0.5) / ratio
        person.page.mouse.click(*min(seen, key=lambda at: np.hypot(*(at - person.on_screen(x, y)))))
        person.saved()
        assert [each.prompt for each in labels().kept if each.clicks] == [((x + 0.5, y + 0.5, 1),)]
        person.press("z")
        person.saved()


def test_the_brush_and_the_eraser_take_pixels_from_other_objects(own):
    person, labels = own(thing(block(20, 5, 30, 25), state="proposed"))
    person.page.locator("#radius").fill("30")
    person.press("b")
    person.drag((3, 15), (24, 15))
    person.press("e")
    person.drag((8, 15), (8, 22))
    person.saved()
    old, new = (rle.decode(each.mask) for each in labels().kept)
    assert [new[15, x] for x in (3, 8, 14, 24, 29)] == [True, False, True, True, False]
    assert [old[15, 24], old[15, 29], (old & new).any()] == [False, True, False]
    assert [each.state for each in labels().kept] == ["proposed", "reviewed"]


def test_a_dragged_box_gives_the_trunk_in_it(own, view):
    trunk = thing(max(map(view.trunks.mask, range(len(view.trunks))), key=np.sum))
    person, labels = own(image=view.image)
    person.press("d")
    person.drag(trunk.box[2:], trunk.box[:2])
    person.saved()
    (boxed,) = (each for each in labels().kept if each.state == "clicked")
    assert rle.iou(boxed.mask, trunk.mask) > 0.6


def test_fingers_reject_pinch_and_accept(own):
    person, labels = own(
        *(thing(block(x, 5, x + 1, 25), state="proposed") for x in (10, 30)), **TABLET
    )
    person.page.tap("[data-tool=reject]")
    person.page.touchscreen.tap(*person.on_screen(10.7, 15))  # just beside a thin trunk
    assert [each["box"][0] for each in person.saved()["objects"]] == [30]

    person.page.tap("[data-tool=brush]")
    before, (x, y) = person.ask("editor.viewport.scale"), person.on_screen(20, 15)
    session = person.context.new_cdp_session(person.page)
    for kind, spread in (
        ("touchStart", 50),
        ("touchMove", 75),
        ("touchMove", 100),
        ("touchEnd", 0),
    ):
        fingers = [{"x": x + side * spread, "y": y, "id": side + 1} for side in (-1, 1) if spread]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        person.page.wait_for_timeout(150)  # after a flick, a browser takes the next tap as its stop
    assert person.ask("editor.viewport.scale") == pytest.approx(2 * before, rel=0.02)
    assert person.on_screen(20, 15) == pytest.approx((x, y), abs=8)
    person.page.tap("#accept")
    for _ in range(500):  # a tap becomes a click only a moment later
        if labels().state == "reviewed":
            break
        person.page.wait_for_timeout(20)
    assert (labels().state, len(labels().kept)) == ("reviewed", 1)


def test_edits_outlast_a_lost_connection_a_lost_answer_and_a_reload(own):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    person, labels = own(*(thing(block(x, 5, x + 4, 25), state="proposed") for x in (2, 12, 22)))
    person.page.route("**/edits", lose_the_answer, times=1)
    person.page.route(
        "**/edits",
        lambda route: (
            route.abort() if labels().objects[0].state == "rejected" else route.fallback()
        ),
    )
    for x in (3, 13):
        person.page.mouse.move(*person.on_screen(x, 10))
        person.press("x")
    expect(person.page.locator("#saving")).to_have_text("2 edits not saved yet: no connection")
    person.page.reload()
    expect(person.page.locator("#saving")).to_contain_text("2 edits not saved yet")
    person.page.unroute_all()
    person.wait("editor.frame?.objects.length == 1")
    assert [each.state for each in labels().objects] == ["rejected", "rejected", "proposed"]
    expect(person.page.locator("#notice")).to_be_hidden()


def test_a_stale_edit_from_a_second_tab_is_refused(own, visit):
    first, labels = own(*(thing(block(x, 5, x + 4, 25), state="proposed") for x in (2, 12)))
    second = visit(first.page.url).ready()
    second.page.wait_for_timeout(300)
    for person, x in ((first, 3), (second, 13)):
        person.page.mouse.move(*person.on_screen(x, 10))
        person.press("x")
        person.saved()
    expect(second.page.locator("#notice")).to_contain_text("1 edit not saved")
    second.wait("editor.frame.objects.length == 1")
    assert [each.state for each in labels().objects] == ["rejected", "proposed"]


def test_file_and_class_names_stay_text(own, served):
    markup = "<img src=x onerror=alert(1)>"
    person, labels = own(thing(block(2, 5, 9, 25), state="proposed"), name="&lt;b&gt;'.png")
    expect(person.page.locator("#frame-name")).to_have_text("&lt;b&gt;'.png")
    person.click(4, 10)
    person.page.select_option("#category", "new")
    person.page.fill("#class-name", markup)
    person.press("Enter")
    person.wait("editor.frame.objects[0].category == 2")
    expect(person.page.locator("#category")).to_contain_text(markup)
    assert served[0].classes()[labels().objects[0].category] == markup
    assert not any(each.endswith("/x") for each in person.requests)


def test_a_frame_that_arrives_late_leaves_the_person_in_the_grid(own):
    person, _ = own()
    page, held = person.page, []
    page.route(re.compile(r"/frames/\d+$"), lambda route: held.append(route), times=1)
    page.locator("#strip button").first.click()
    while not held:
        page.wait_for_timeout(20)
    person.press("g")
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    page.wait_for_timeout(500)
    expect(page.locator("#grid")).to_be_visible()
