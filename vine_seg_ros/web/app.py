"""The server's routes. Each translates a request, calls `labelling`, and translates back."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.datasets.project.project import Entry, StaleEditError
from vine_seg_ros.datasets.settings import ExportSettings
from vine_seg_ros.labelling.editing.prefetcher import Prefetcher
from vine_seg_ros.labelling.editing.session import EditingSession, EditResult
from vine_seg_ros.labelling.jobs.definitions import ExportJob, Job, LabelJob, TeachJob
from vine_seg_ros.labelling.jobs.runner import JobRunner
from vine_seg_ros.web import responses
from vine_seg_ros.web.guards import Access, Guard, refusal
from vine_seg_ros.web.requests import ClassRequest, EditRequest, JobRequest, OpenRequest

STATES = ("proposed", "waiting", "reviewed")
CACHEABLE = {"Cache-Control": "private, max-age=86400"}  # for a URL that holds the frame's key


@dataclass(frozen=True)
class Backend:
    """What the routes call."""

    session: EditingSession
    prefetcher: Prefetcher
    jobs: JobRunner
    teach: TeachJob
    label: LabelJob

    def job_for(self, request: JobRequest) -> Job:
        """The job that a request names."""
        if request.name == "export":
            settings = ExportSettings(request.format, request.include_proposed)
            folder = self.session.project.folder.resolve()
            return ExportJob(folder / "exports" / settings.format, settings)
        return self.teach if request.name == "teach" else self.label


def make_app(backend: Backend, access: Access) -> FastAPI:
    """The page at `/`, and its JSON below `/api`."""
    app = FastAPI(openapi_url=None)  # its documentation pages load scripts from the internet
    session, prefetcher, project = backend.session, backend.prefetcher, backend.session.project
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
                "model": {"state": prefetcher.state, "error": prefetcher.error},
                "job": asdict(backend.jobs.status),
                "formats": ExportSettings.declared()[0].choices,
            }
        )

    @app.get("/api/order")
    def order() -> Response:
        with project.database.reading():
            return JSONResponse({state: project.doubtful_first(state) for state in STATES})

    @app.post("/api/classes")
    def add_class(request: ClassRequest) -> Response:
        return JSONResponse({"id": project.class_id(request.name)})

    @app.get("/api/frames/{frame}")
    def read(frame: int) -> Response:
        return JSONResponse(responses.frame_json(project, *project.read(frame)))

    @app.post("/api/frames/{frame}/open")
    def open_frame(frame: int, request: OpenRequest) -> Response:
        """Like `read`, but a waiting frame first gets its proposals, if the model works."""
        if project.entry(frame).state == "waiting":
            prefetcher.prefetch([])  # this frame gets all cores
        result = session.draw(frame).result()
        prefetcher.prefetch([frame, *request.next])
        # The page already shows the error of a model that is unavailable.
        failed = result.model_error and prefetcher.state == "ready"
        return edited(result, f"The model failed: {result.model_error}" if failed else "")

    @app.post("/api/frames/{frame}/edits")
    def edit(frame: int, request: EditRequest) -> Response:
        if request.key != responses.key_of(project.entry(frame)):
            raise StaleEditError("this edit is for a frame of another project")
        result = session.submit(frame, request.edit()).result()
        warning = f"The click is saved, but has no mask yet: {result.model_error}"
        return edited(result, warning if result.model_error else "")

    def edited(result: EditResult, warning: str) -> Response:
        frame = responses.frame_json(project, result.entry, result.labels)
        return JSONResponse({**frame, "selected": result.selected, "warning": warning})

    @app.get("/api/frames/{frame}/image")
    def image(
        frame: int, width: Annotated[int, Query(ge=0, le=2048)] = 0, key: str = ""
    ) -> Response:
        entry, headers = _inside(project.folder, project.entry(frame)), CACHEABLE if key else {}
        if width:
            return Response(
                responses.thumbnail(entry, width), headers=headers, media_type="image/jpeg"
            )
        return FileResponse(entry.path, headers=headers)

    @app.post("/api/job")
    def start_job(request: JobRequest) -> Response:
        backend.jobs.start(backend.job_for(request))
        return summary()

    @app.post("/api/job/cancel")
    def cancel_job() -> Response:
        backend.jobs.cancel()
        return summary()

    app.mount(
        "/",
        StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True),
    )
    return app


def _inside(folder: Path, entry: Entry) -> Entry:
    """Refuse a file that links out of the project, which may have come from someone else."""
    if not (entry.path.is_file() and entry.path.resolve().is_relative_to(folder.resolve())):
        raise VineSegError(f"the file of {entry.name} is not in the project")
    return entry
