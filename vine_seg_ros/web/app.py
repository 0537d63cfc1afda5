"""The server's routes. Each translates a request, calls a workflow, and translates back."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.project.project import Entry, StaleEditError
from vine_seg_ros.datasets.settings import ExportSettings
from vine_seg_ros.labelling.jobs.definitions import ExportJob, Job, LabelJob, TeachJob
from vine_seg_ros.labelling.jobs.runner import JobRunner
from vine_seg_ros.labelling.session import EditingSession
from vine_seg_ros.web import edits, responses
from vine_seg_ros.web.guards import Access, Guard, refusal
from vine_seg_ros.web.prefetcher import Prefetcher

STATES = ("proposed", "waiting", "reviewed")
KEEP = {"Cache-Control": "private, max-age=86400"}  # the page puts the frame's key in the address


class JobRequest(BaseModel):
    """A job to start; the settings are those of an export."""

    name: Literal["teach", "label", "export"]
    format: str = "coco"
    include_proposed: bool = False


class Opening(BaseModel):
    """The frames that the page expects to show next."""

    next: list[int] = Field([], max_length=3)


class NewClass(BaseModel):
    """A class to add."""

    name: str


@dataclass(frozen=True)
class Workshop:
    """What the routes work with."""

    clicking: EditingSession
    ahead: Prefetcher
    jobs: JobRunner
    teach: TeachJob
    label: LabelJob

    def job_for(self, request: JobRequest) -> Job:
        """The job that a request names."""
        if request.name == "export":
            settings = ExportSettings(request.format, request.include_proposed)
            folder = self.clicking.project.folder.resolve()
            return ExportJob(folder / "exports" / settings.format, settings)
        return self.teach if request.name == "teach" else self.label


def make_app(shop: Workshop, access: Access) -> FastAPI:
    """The page at `/`, and its JSON below `/api`."""
    app = FastAPI(openapi_url=None)  # its documentation pages load scripts from the internet
    project = shop.clicking.project
    editor = ThreadPoolExecutor(1)  # torch keeps its kernels and workers for each thread
    app.add_middleware(Guard, access=access)

    @app.exception_handler(VineSegError)
    @app.exception_handler(OSError)
    def refuse(request: Request, error: Exception) -> Response:
        return refusal(409 if isinstance(error, StaleEditError) else 400, str(error))

    @app.exception_handler(RequestValidationError)
    def refuse_malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(400, f"{first['loc'][-1]}: {first['msg']}")

    @app.get("/api/project")
    def summary() -> Response:
        return JSONResponse(
            {
                "folder": str(project.folder),
                "name": project.folder.resolve().name,
                "counts": project.counts(),
                "classes": list(project.classes().items()),
                "taught": project.labeller.exists(),
                "model": {"state": shop.ahead.state, "error": shop.ahead.error},
                "job": asdict(shop.jobs.status),
                "formats": ExportSettings.declared()[0].choices,
            }
        )

    @app.get("/api/order")
    def order() -> Response:
        with project.database.reading():
            return JSONResponse({state: project.doubtful_first(state) for state in STATES})

    @app.post("/api/classes")
    def add_class(new: NewClass) -> Response:
        return JSONResponse({"id": project.class_id(new.name)})

    @app.get("/api/frames/{frame}")
    def read(frame: int) -> Response:
        return JSONResponse(responses.frame_json(project, *project.read(frame)))

    @app.post("/api/frames/{frame}/open")
    async def open_frame(frame: int, opening: Opening) -> Response:
        return await asyncio.wrap_future(editor.submit(with_proposals, frame, opening))

    def with_proposals(frame: int, opening: Opening) -> Response:
        """Like `read`, but a waiting frame gets its proposals first, if the model can be had."""
        if project.entry(frame).state == "waiting":
            shop.ahead.want([])
            shop.ahead.wait_for_model()
            if shop.ahead.state == "ready":
                shop.clicking.relabel(frame)
        shop.ahead.want([frame, *opening.next])
        return read(frame)

    @app.post("/api/frames/{frame}/edits")
    async def edit(frame: int, edit: edits.Edit) -> Response:
        return await asyncio.wrap_future(editor.submit(save, frame, edit))

    def save(frame: int, edit: edits.Edit) -> Response:
        if edit.action in ("add", "box", "grow", "trim"):
            shop.ahead.wait_for_model()
        entry, labels, index = edits.apply(shop.clicking, frame, edit)
        return JSONResponse({**responses.frame_json(project, entry, labels), "selected": index})

    @app.get("/api/frames/{frame}/image")
    def image(
        frame: int, width: Annotated[int, Query(ge=0, le=2048)] = 0, key: str = ""
    ) -> Response:
        entry, headers = _inside(project.folder, project.entry(frame)), KEEP if key else {}
        if width:
            return Response(
                responses.thumbnail(entry, width), headers=headers, media_type="image/jpeg"
            )
        return FileResponse(entry.path, headers=headers)

    @app.post("/api/job")
    def start_job(request: JobRequest) -> Response:
        shop.jobs.start(shop.job_for(request))
        return summary()

    @app.post("/api/job/cancel")
    def cancel_job() -> Response:
        shop.jobs.cancel()
        return summary()

    app.mount(
        "/",
        StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True),
    )
    return app


def _inside(folder: Path, entry: Entry) -> Entry:
    """A project from elsewhere may hold links to other files of this machine."""
    if not (entry.path.is_file() and entry.path.resolve().is_relative_to(folder.resolve())):
        raise VineSegError(f"the file of {entry.name} is not in the project")
    return entry
