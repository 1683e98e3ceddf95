"""Measurements in HTTP bodies: npy, npz or JSON."""

import io
import math
from functools import lru_cache
from operator import call
from typing import Any

import numpy as np

from sigchart.arrays import Array
from sigchart.errors import InvalidInput, TooLarge, UnsupportedMedia
from sigchart.formats.arrays.npy import npy_array, npz_arrays, write_npz
from sigchart.formats.arrays.variables import Variable
from sigchart.formats.bodies.json_arrays import Runner, json_arrays
from sigchart.formats.checks.markers import apart, failures, refuse_impossible, without_markers
from sigchart.formats.refusals import printable, require_within
from sigchart.formats.roles.declarations import (
    DECLARATIONS,
    read_declarations,
    require_agreement,
    texts,
)
from sigchart.formats.roles.names import LABEL_COLUMNS
from sigchart.formats.roles.times import date_seconds
from sigchart.formats.writing import plain_values
from sigchart.links import RANGE, SCALAR_VALUES
from sigchart.measurements import Measurements
from sigchart.site import MAX_STATIONS, Site
from sigchart.values import holds_gains, holds_ranges, sent_form, to_cir, to_gains_db

NPY, NPZ, JSON = "application/x-npy", "application/x-npz", "application/json"
MAX_BODY_SAMPLES = 100_000

_PER_LINK = [value.name for value in SCALAR_VALUES]
_PER_SAMPLE = ("cir", *_PER_LINK, "position", "floor", "timestamp", "device", *LABEL_COLUMNS)
_NPY_PARAMETERS = ("values", "domain")
_OF_SITE = ("station_names", "station_array", "device_height_m", "tap_spacing_ns", "timing")
JSON_KEYS = (*_PER_SAMPLE, *_OF_SITE, *_NPY_PARAMETERS)


def decode_body(
    body: bytes, content_type: str, site: Site, max_bytes: int, run: Runner = call
) -> Measurements:
    """Read a request's measurements, which may unpack to `max_bytes`.

    `content_type` is the whole header: an npy body declares `values` and `domain` in its
    parameters. What the body does not declare, the site does. The tap count is checked, but the
    stations stay as sent: call `aligned`. A complex64 npy body is not copied. `run` is given the
    part of a JSON body that is slow to parse.
    """
    media_type, parameters = _parse_content_type(content_type)
    if media_type not in (NPY, NPZ, JSON):
        raise UnsupportedMedia(
            f"Content-Type is {printable(media_type)!r}; send {NPY}, {NPZ} or {JSON}"
        )
    require_within(len(body), max_bytes)
    if media_type == NPY:
        return decode_tensor(npy_array(body), site, max_bytes, parameters)
    if media_type == NPZ:
        sent = npz_arrays(body, (*_PER_SAMPLE, *DECLARATIONS), max_bytes)
    else:
        sent = json_arrays(body, JSON_KEYS, max_bytes, run)
    arrays = {key: sent.pop(key) for key in _PER_SAMPLE if key in sent}
    declared = read_declarations({key: Variable.of(array) for key, array in sent.items()})
    for key in arrays.keys() & {"device", "label_source"}:
        arrays[key] = texts(arrays[key])
    for key in arrays.keys() & {"timestamp", "label_time"}:
        arrays[key] = date_seconds(arrays[key]) if arrays[key].dtype.kind == "M" else arrays[key]
    if "label_chosen" in arrays and arrays["label_chosen"].dtype.kind not in "biu":
        raise InvalidInput("label_chosen must hold true or false")
    if "cir" not in arrays and "path_gain_db" in arrays:
        declared.setdefault("values", "db")
    return decode_links(arrays, declared, site, max_bytes)


def decode_tensor(
    tensor: Array, site: Site, max_bytes: int, declared: dict[str, Any] | None = None
) -> Measurements:
    """Read one bare tensor as CIRs, path gains or ranges, by its type, its shape and the site."""
    declared = declared or {}
    name = "path_gain_db" if holds_gains(tensor, site, declared.get("values")) else "cir"
    if name != "cir" and not declared and holds_ranges(tensor, site):
        name = RANGE.name
    return decode_links({name: tensor}, declared, site, max_bytes)


def encode_body(measurements: Measurements) -> tuple[bytes, str]:
    """A body and its Content-Type. The site converts only what is still `as_sent`."""
    blank = Measurements.checked(path_gain_db=np.zeros((1, 1))).columns()
    links = measurements.links
    arrays: dict[str, Any] = {
        name: column
        for name, column in measurements.stated().items()
        if name in (*links, "floor") or (name != "id" and _says_more(column, blank[name]))
    }
    plain = {} if measurements.as_sent else plain_values("cir" in links)
    if measurements.stations is not None:
        arrays["station_names"] = measurements.stations
    body = io.BytesIO()
    if list(arrays) in (["cir"], ["path_gain_db"]):
        np.save(body, *arrays.values())
        return body.getvalue(), "; ".join([NPY, *(f"{k}={each}" for k, each in plain.items())])
    arrays |= plain | {"sigchart_format": 1}  # A body needs nothing that later formats added.
    write_npz(body, ((name, Variable.of(np.asarray(each))) for name, each in arrays.items()))
    return body.getvalue(), NPZ


def _says_more(column: Array, blank: Array) -> bool:
    return not (np.isnan(column) if column.dtype.kind == "f" else column == blank).all()


@lru_cache(maxsize=64)
def _parse_content_type(header: str) -> tuple[str, dict[str, Any]]:
    media_type, *rest = (part.strip() for part in header.lower().split(";"))
    pairs = (part.partition("=") for part in rest)
    parameters = {
        key: Variable.of(np.array(value.strip('"')))
        for key, _, value in pairs
        if key in _NPY_PARAMETERS
    }
    return media_type, read_declarations(parameters)


def decode_links(
    arrays: dict[str, Any], declared: dict[str, Any], site: Site, max_bytes: int
) -> Measurements:
    """Read arrays that are named as in a dataset file."""
    ranges = RANGE.name in arrays
    if "cir" in arrays:
        arrays["cir"] = links = _cirs(arrays["cir"], declared, site, max_bytes)
        single, taps = links.ndim == 2, links.shape[-1]
        if declared or taps != site.taps:
            require_agreement(declared | {"taps": taps}, site, ranges=ranges)
    elif "path_gain_db" in arrays or ranges:
        links = arrays["path_gain_db" if "path_gain_db" in arrays else RANGE.name]
        _require_few(links.shape[:-1], links.shape[-1:])
        if "path_gain_db" in arrays:
            values = declared.get("values", "db" if site.taps else site.values)
            arrays["path_gain_db"] = to_gains_db(links, values)
        single = links.ndim == 1
        require_agreement(declared, site, ranges=ranges)
    else:
        raise InvalidInput("the body needs `cir` or `path_gain_db` or `range_m`")
    for key, array in arrays.items():
        axes = 2 if key == "cir" else 1 if key in (*_PER_LINK, "position") else None
        if array.ndim == axes and (single or (key == "position" and len(links) == 1)):
            arrays[key] = array[None]
    if site.not_heard and "path_gain_db" in arrays:
        arrays["path_gain_db"] = without_markers(arrays["path_gain_db"], site.not_heard)
    measurements = Measurements.checked(
        **arrays, stations=declared.get("station_names"), as_sent=False
    )
    if measurements.path_gain_db is not None and "sigchart_format" not in declared:
        refuse_impossible(measurements.path_gain_db, advice := "send NaN, or null in JSON")
        if (codes := failures(measurements.path_gain_db, site.not_heard)).size:
            raise InvalidInput(apart(codes[0], advice))
    return measurements


def _cirs(numbers: Array, declared: dict[str, Any], site: Site, max_bytes: int) -> Array:
    domain = declared.get("domain", site.domain)
    values, (*samples, stations, length) = sent_form(
        numbers, declared.get("values", site.values), domain
    )
    _require_few(tuple(samples), (stations,))
    sparse = domain == "sparse"
    taps = (site.taps or 0) if sparse else length
    require_within(8 * math.prod(samples) * stations * taps, max_bytes)
    return to_cir(numbers, values, domain, site.tap_delays_ns() if sparse else None)


def _require_few(samples: tuple[int, ...], stations: tuple[int, ...]) -> None:
    count = math.prod(samples)
    if not count:
        raise InvalidInput("the body holds no samples")
    if count > MAX_BODY_SAMPLES:
        raise TooLarge(f"the body holds {count:,} samples; the limit is {MAX_BODY_SAMPLES:,}")
    if not 0 < math.prod(stations) <= MAX_STATIONS:
        raise InvalidInput(f"the body has {stations[0]} stations; a site has 1 to {MAX_STATIONS}")
