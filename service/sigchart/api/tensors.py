"""Reading a tensor body, and working on it where that holds up nobody else."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread

from sigchart.api.capacity import scratch_file
from sigchart.api.guard import Call
from sigchart.errors import TooLarge
from sigchart.formats import decode_body
from sigchart.formats.bodies.tensors import JSON, NPY, NPZ
from sigchart.measurements import Measurements
from sigchart.runtime.service import Serving
from sigchart.site import Site

# Up to these, the work takes about as long as handing it to a thread would.
_INLINE_BYTES = 256 << 10
_INLINE_SAMPLES = 4

T = TypeVar("T")

_BINARY = {"type": "string", "format": "binary"}
TENSOR_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "sample x station x tap CIRs, or sample x station path gains in dB. "
        "A dataset `.npz` or JSON can carry devices, times, delays and positions too.",
        "content": {
            NPY: {"schema": _BINARY},
            NPZ: {"schema": _BINARY},
            JSON: {"schema": {"$ref": "#/components/schemas/TensorBody"}},
        },
    }
}


async def with_measurements(
    call: Call,
    site: str,
    work: Callable[[Serving, Measurements], T],
    *,
    stores: bool = False,
    view: Callable[[bytes, Site], Measurements] | None = None,
) -> T:
    """Decode the body and run `work` on it. `stores` says that `work` writes."""
    threads = call.capacity.storing if stores else call.capacity.computing
    serving, batch = await read_measurements(call, site, threads, view)
    if is_small(batch) and not stores:
        return work(serving, batch)
    return await to_thread.run_sync(work, serving, batch, limiter=threads)


async def read_measurements(
    call: Call,
    site: str,
    threads: CapacityLimiter,
    view: Callable[[bytes, Site], Measurements] | None = None,
) -> tuple[Serving, Measurements]:
    """Decode the body. `view` replaces the usual formats, and must only take views of it."""
    body = await call.read(call.max_body_bytes)
    serving = await call.serving(site)
    definition, content_type = serving.site.definition, call.headers.get("content-type", "")

    def decode(max_bytes: int) -> Measurements:
        if view:
            return view(body, definition)
        return decode_body(body, content_type, definition, max_bytes, partial(_parsed, call))

    batch = None
    if len(body) <= _INLINE_BYTES:
        with suppress(TooLarge):  # A small body may still unpack to a large batch.
            batch = decode(_INLINE_BYTES)
    if batch is None:
        batch = await to_thread.run_sync(decode, call.max_body_bytes, limiter=threads)
    # What a body grew by when it was decoded counts too, while it waits for its turn.
    call.hold(max(_bytes(batch) - len(body), 0))
    return serving, batch


def is_small(batch: Measurements) -> bool:
    """Whether work on it may run on the event loop."""
    return len(batch) <= _INLINE_SAMPLES and _bytes(batch) <= _INLINE_BYTES


def _bytes(batch: Measurements) -> int:
    return sum([each.nbytes for each in batch.links.values()])


def _parsed(call: Call, parse: Callable[[bytes], T], text: bytes) -> T:
    if len(text) <= _INLINE_BYTES:
        return parse(text)
    # Through a file, because pickling the text would hold the GIL for as long as it copies.
    with scratch_file(call.service.settings) as path:
        path.write_bytes(text)
        return call.capacity.parser.run(partial(_from_file, parse, path))


def _from_file(parse: Callable[[bytes], T], path: Path) -> T:
    return parse(path.read_bytes())
