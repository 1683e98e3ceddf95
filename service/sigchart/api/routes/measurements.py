"""Measurements in and out: request bodies and whole files."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO

from anyio import to_thread
from fastapi import Query
from fastapi.responses import StreamingResponse

from sigchart.api import guard
from sigchart.api.capacity import scratch_file
from sigchart.api.guard import ADMIN, INGEST, READ, Call, Live
from sigchart.api.tensors import TENSOR_BODY, with_measurements
from sigchart.formats.bodies.tensors import NPZ
from sigchart.runtime import counts
from sigchart.runtime.service import standalone
from sigchart.schemas.common import EitherWay, Id, Page, SiteName
from sigchart.schemas.imports import Import, Imported, Undone
from sigchart.schemas.measurements import Measurement, MeasurementQuery, Uploaded
from sigchart.settings import MB
from sigchart.workflows.ingest import collecting, exporting, importing

router = guard.router("measurements")

_FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.post("/v1/sites/{site}/measurements", status_code=201, openapi_extra=INGEST | TENSOR_BODY)
async def upload(call: Call, site: str, locate: bool = False) -> Uploaded:
    """Store measurements, labelled or not. With `locate`, fix and track them too.

    A sample with the device, time and signal of a stored one is a duplicate, so retries are safe.
    """
    work = partial(collecting.upload, call.service, call.key, locate=locate)
    return await with_measurements(call, site, work, stores=True)


@router.get("/v1/sites/{site}/measurements", openapi_extra=READ)
def list_measurements(
    service: Live, site: str, query: Annotated[MeasurementQuery, Query()]
) -> Page[Measurement]:
    return collecting.listed(service, site, query)


@router.post("/v1/sites/{site}/imports", status_code=201, openapi_extra=INGEST | _FILE_BODY)
async def import_file(
    call: Call, site: SiteName, options: Annotated[importing.ImportOptions, Query()]
) -> Imported:
    """Store a whole file, or none of it. An admin's import creates a site that is new.

    At a site that exists, `stations` sets the positions of those that it lists. The body may
    then be empty.
    """
    settings = call.service.settings
    with scratch_file(settings) as path:
        with path.open("wb") as file:
            while (part := await call.next_part(settings.max_import_mb * MB)) is not None:
                await to_thread.run_sync(file.write, part)
        work = partial(standalone, settings, importing.import_file, call.key, site, path, options)
        imported = await call.capacity.bulk.wait_for(work)
    call.service.sites.forget()
    counts.INGESTED.labels(site).inc(imported.added)
    if imported.ignored_links:
        counts.IGNORED.labels(site).inc(imported.ignored_links)
    return imported


@router.get("/v1/sites/{site}/imports", openapi_extra=READ)
def list_imports(service: Live, site: str, paging: Annotated[EitherWay, Query()]) -> Page[Import]:
    """The files that the site took in, undone ones too."""
    return importing.listed(service, site, paging)


@router.delete("/v1/sites/{site}/imports/{import_id}", openapi_extra=ADMIN)
def undo_import(service: Live, site: str, import_id: Id) -> Undone:
    """Delete what the file alone brought, and put back the stations that it moved.

    Labels that were made or corrected in another way stay, with their measurements.
    """
    return importing.undo(service, site, import_id)


@router.get(
    "/v1/sites/{site}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {NPZ: {}}}},
    openapi_extra=READ,
)
async def export(call: Call, site: str) -> StreamingResponse:
    """The site with its measurements and standing labels, as a dataset file."""
    settings = call.service.settings
    with scratch_file(settings) as path:
        await call.capacity.bulk.wait_for(
            partial(standalone, settings, exporting.export, site, path)
        )
        size = {"Content-Length": str(path.stat().st_size)}
        # The open file outlives its name, so nothing is left behind if the caller goes away.
        return StreamingResponse(_parts(path.open("rb")), media_type=NPZ, headers=size)


def _parts(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while part := file.read(MB):
            yield part
