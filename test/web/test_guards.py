"""The guards, on a server of our own on loopback."""

import json
import socket
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
import uvicorn
from support.command import vine_seg
from support.projects import add

from vine_seg_ros import VineSegError
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.editing.prefetcher import Prefetcher
from vine_seg_ros.labelling.editing.session import EditingSession
from vine_seg_ros.labelling.jobs.definitions import LabelJob, TeachJob
from vine_seg_ros.labelling.jobs.runner import JobRunner
from vine_seg_ros.labelling.loading import LabellerLoader
from vine_seg_ros.web.app import Backend, make_app
from vine_seg_ros.web.guards import MAX_BYTES, Access
from vine_seg_ros.web.server import link
from vine_seg_ros.web.settings import ServeSettings

JSON = {"Content-Type": "application/json"}


def offline():
    raise VineSegError("no weights")


@contextmanager
def running(project, access):
    """Gives a function that makes a request."""
    weights, labelling = WeightSettings(str(project.folder)), LabelSettings()
    prefetcher = Prefetcher(project, LabellerLoader(project, weights, labelling), offline)
    backend = Backend(
        EditingSession(project, prefetcher.get_labeller),
        prefetcher,
        JobRunner(project, "a test"),
        TeachJob(weights, TeachSettings()),
        LabelJob(weights, labelling),
    )
    app = make_app(backend, access)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))

    def request(path, body=None, **headers):
        with closing(HTTPConnection(*listener.getsockname(), timeout=30)) as connection:
            text = None if body is None else json.dumps(body)
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("POST" if text else "GET", path, text, JSON | named)
            response = connection.getresponse()
            response.body = response.read()
            return response

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener.dup()],))
        thread.start()
        try:
            yield request
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def ask(project):
    add(project, 0)
    with running(project, Access()) as request:
        yield request


def test_only_loopback_goes_without_a_token():
    assert not Access.for_address(ServeSettings().host, "localhost").token
    assert not Access.for_address("::1", "::1").token
    for address in ("0.0.0.0", "::", "192.0.2.7"):  # nothing is bound or sent here
        access = Access.for_address(address, address)
        assert len(access.token) > 20
        assert link(address, 80, access).endswith(f":80/?token={access.token}")


def test_with_a_token_every_request_needs_it(project):
    add(project, 0)
    with running(project, Access("secret")) as ask:
        for path in (
            "/",
            "/main.js",
            "/api/project",
            "/api/frames/1/image",
            "/?token=wrong",
            "/?token=%C3%A9",
        ):
            assert ask(path).status == 401
        assert ask("/api/classes", {"name": "a"}).status == 401
        welcome = ask("/?token=secret")
        assert (welcome.status, welcome.headers["location"]) == (303, "/")
        assert "httponly" in welcome.headers["set-cookie"].lower()
        cookie = welcome.headers["set-cookie"].partition(";")[0]
        assert ask("/api/project", Cookie=cookie).status == 200
        assert ask("/api/project", Authorization="Bearer secret", Host="192.0.2.7:80").status == 200
        assert ask("/api/project", Cookie=cookie, Host="foreign.example").status == 403


@pytest.mark.parametrize("host", ["foreign.example", "localhost.example", "192.0.2.7", "[", ""])
def test_a_foreign_host_is_refused(ask, host):
    assert ask("/api/project", Host=host).status == 403
    assert ask("/api/project", Host="localhost:9").status == 200  # as through a tunnel


@pytest.mark.parametrize("origin", ["http://foreign.example", "null", "http://localhost:1"])
def test_a_foreign_origin_is_refused(ask, project, origin):
    assert ask("/api/classes", {"name": "a"}, Origin=origin, Host="localhost:9").status == 403
    assert ask("/api/classes", {"name": "a"}, Content_Type="text/plain").status == 415
    assert not project.classes()
    assert (
        ask("/api/classes", {"name": "a"}, Origin="http://localhost:9", Host="localhost:9").status
        == 200
    )


def test_no_file_outside_the_project_is_served(ask, project, tmp_path):
    for path in ("/../app.py", "/%2e%2e/app.py", "/..%2fapp.py", "/project.sqlite", "/docs"):
        assert ask(path).status == 404
    path = project.entry(1).path
    assert ask("/api/frames/1/image").body == path.read_bytes()
    path.symlink_to(path.rename(tmp_path / "private.png"))
    assert [ask(f"/api/frames/1/image?width={width}").status for width in (0, 99)] == [400, 400]


def test_a_large_request_is_refused_before_it_is_read(ask):
    assert ask("/api/classes", {"name": "a"}, Content_Length=str(MAX_BYTES + 1)).status == 413
    assert ask("/api/classes", {"name": "a"}, Transfer_Encoding="chunked").status in (400, 413)


def test_the_page_may_load_nothing_from_elsewhere(ask):
    assert ask("/").headers["content-security-policy"].startswith("default-src 'self'")


@pytest.mark.parametrize(
    ("edit", "status", "said"),
    [
        ({"action": "add", "points": [[40, 1]]}, 400, "outside"),
        ({"action": "lasso"}, 400, "no tool"),
        ({"action": "add", "points": [[float("nan"), 1]]}, 400, "Input should"),
        ({"action": "brush"}, 400, "needs a point"),
        ({"action": "reject", "index": -1}, 400, "no object"),
        ({"action": "classify", "category": 5}, 400, "no class"),
        ({"action": "accept", "revision": 7}, 409, "changed elsewhere"),
        ({"action": "accept", "key": "another"}, 409, "another project"),
    ],
)
def test_a_bad_edit_gets_its_reason_and_changes_nothing(ask, project, edit, status, said):
    base = {"id": "a", "key": project.entry(1).path.stem, "revision": 0}
    response = ask("/api/frames/1/edits", base | edit)
    assert (response.status, project.entry(1).revision) == (status, 0)
    assert said in json.loads(response.body)["error"]
    assert ask(f"/api/frames/{2**70}").status == 400


def test_without_a_model_a_click_is_saved_and_the_remedy_is_named(ask, project):
    edit = {"id": "a", "key": project.entry(1).path.stem, "revision": 0}
    response = ask("/api/frames/1/edits", edit | {"action": "add", "points": [[1, 1]]})
    assert response.status == 200
    assert "fetch-weights" in json.loads(response.body)["warning"]
    assert [each.prompt for each in project.read(1)[1].objects] == [((1.5, 1.5, 1),)]


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = vine_seg(
            "serve", "--project", tmp_path, "--port", taken.getsockname()[1], fails=True
        )
    assert "try --port 0" in said
