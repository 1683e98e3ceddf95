"""Reports from single stations."""

from functools import partial

from anyio import to_thread
from fastapi import Response

from sigchart.api import guard
from sigchart.api.grouping import Grouper
from sigchart.api.guard import ADMIN, ANY_KEY, INGEST, Call, Live, json_response
from sigchart.formats.bodies.reports import Decoded
from sigchart.schemas.reports import Assembly, AssemblyStatus, Receipt, Report, Reports
from sigchart.workflows.ingest import conforming, reports

router = guard.router("reports", guard.Direct)
_settings = guard.router("reports")

# Up to this, decoding takes about as long as handing it to a thread would.
_INLINE_BYTES = 64 << 10
_groups: Grouper[Decoded, Receipt] = Grouper()

_schema = Reports.model_json_schema()
_schema["properties"]["reports"]["items"] = _schema.pop("$defs")[Report.__name__]
_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": _schema}}}}


@router.post("/v1/sites/{site}/reports", response_model=Receipt, openapi_extra=INGEST | _BODY)
async def send_reports(call: Call, site: str) -> Response:
    """Take reports of any stations and devices, in any order.

    A snapshot is stored and located once every station has reported, or `wait_s` has passed.
    Reports with a snapshot id or a timestamp can safely be sent again.
    """
    service, body = call.service, await call.body()
    serving = await call.serving(site)
    decode = partial(conforming.decoded_reports, serving, body)
    if len(body) <= _INLINE_BYTES:
        batch = decode()
    else:
        batch = await to_thread.run_sync(decode, limiter=call.capacity.computing)
    # Sparse reports grow when decoded, and they may wait a while for their turn.
    call.hold(sum(len(link.signal) for link in batch.links))
    # Requests share a transaction only if they saw the same stations.
    view = (service, serving.site.id, serving.site.stored_names)
    accept = partial(reports.accept, service, serving)
    receipt = await _groups.submit(view, batch, accept, call.capacity.storing)
    return json_response(receipt.model_dump())


@_settings.get("/v1/sites/{site}/assembly", openapi_extra=ANY_KEY)
def get_assembly(service: Live, site: str) -> AssemblyStatus:
    """How reports are put together, and what has become of them so far."""
    return reports.status(service, site)


@_settings.patch("/v1/sites/{site}/assembly", openapi_extra=ADMIN)
def change_assembly(service: Live, site: str, settings: Assembly) -> AssemblyStatus:
    """Only the settings that are sent change."""
    return reports.configure(service, site, settings)


router.routes.extend(_settings.routes)
