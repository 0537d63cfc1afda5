"""`vine-seg serve`: binds the address, says where the page is, and serves until it is ended."""

import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import uvicorn

from vine_seg_ros.core.errors import blaming
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.labelling.dropclick.settings import LabelSettings, TeachSettings, WeightSettings
from vine_seg_ros.labelling.editing.prefetcher import Prefetcher
from vine_seg_ros.labelling.editing.session import EditingSession
from vine_seg_ros.labelling.jobs.definitions import LabelJob, TeachJob
from vine_seg_ros.labelling.jobs.runner import JobRunner
from vine_seg_ros.labelling.loading import LabellerLoader, sam_folder
from vine_seg_ros.web.app import Backend, make_app
from vine_seg_ros.web.guards import Access
from vine_seg_ros.web.settings import ServeSettings

EVERYWHERE = ("0.0.0.0", "::")


def serve(
    folder: Path,
    settings: ServeSettings,
    weights: WeightSettings,
    labelling: LabelSettings,
    teaching: TeachSettings,
) -> None:
    """Serve the page until a signal arrives, and then end the process."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with blaming(f"cannot listen on {settings.host}, port {settings.port}; try --port 0"):
        listener = socket.create_server((settings.host, settings.port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a click waits 40 ms
    address, port = listener.getsockname()[:2]
    access = Access.for_address(address, settings.host)

    project = Project.open(folder, create=True)
    prefetcher = Prefetcher(
        project,
        LabellerLoader(project, weights, labelling),
        lambda: sam_folder(project, weights, download=True),
    )
    session, jobs = EditingSession(project, prefetcher.get_labeller), JobRunner(project, "the page")
    backend = Backend(
        session, prefetcher, jobs, TeachJob(weights, teaching), LabelJob(weights, labelling)
    )
    jobs.resume([backend.teach, backend.label])

    config = uvicorn.Config(
        make_app(backend, access),
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
    )
    # On this thread uvicorn would take the signals, and wait for requests that wait for the model.
    server = threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True)
    with suppress(KeyboardInterrupt):
        server.start()
        print(f"The page is at {link(address, port, access)}", flush=True)
        if address in EVERYWHERE:
            print(
                "If a tablet does not know that name, put this machine's IP address in its place."
            )
        server.join()
    jobs.close()
    sys.stdout.flush()
    os._exit(0)  # edits are atomic, and Python can crash tearing down a thread that is in torch


def link(address: str, port: int, access: Access) -> str:
    """What to open in a browser."""
    if address in EVERYWHERE:
        address = f"{socket.gethostname()}.local"
    host = f"[{address}]" if ":" in address else address
    return f"http://{host}:{port}/" + (f"?token={access.token}" if access.token else "")
