"""A source's gains, ranges and CIRs: what their numbers mean, and whether that is plausible."""

from functools import partial
from typing import Any

import numpy as np

from sigchart.arrays import Array
from sigchart.errors import InvalidInput
from sigchart.findings import Unclear, remedy
from sigchart.formats.arrays.variables import Variable
from sigchart.formats.checks import iq, lengths, markers
from sigchart.formats.options import ReadOptions, listed
from sigchart.formats.refusals import parsing, printable, some
from sigchart.formats.roles.names import RANGE_COLUMN, is_in_db, plain, ungrouped
from sigchart.formats.source import Source, markers_option
from sigchart.links import GAIN, RANGE
from sigchart.site import Site
from sigchart.values import to_cir, to_gains_db


def read_gains(
    source: Source, declared: dict[str, Any], options: ReadOptions, site: Site | None
) -> Variable:
    """(sample, station) dB."""
    names = source.contents.taken("gains")
    values: Any = None
    # Beside CIRs, `values` describes those, and the gains are in dB.
    if "cir" in source.columns or ("values" not in declared and all(map(is_in_db, names))):
        values = "db"
    elif "values" in declared or (site and not site.taps and site.values != "complex"):
        values = declared.get("values") or (site and site.values)
    unmarked = partial(markers.without_markers, markers=options.not_heard)
    stored = source.columns[GAIN.name].mapped(unmarked)
    gains = stored.mapped(partial(to_gains_db, values=values or "db"))
    if values in ("power", "magnitude") or source.contents.exported:
        return gains
    found, counts = markers.histogram(source.packets.get(GAIN.name, stored))
    own = [plain(ungrouped(name)) for name in names] == [GAIN.name]
    if values is None and not own and len(found) and found[0] >= 0:
        raise Unclear(
            f"no value of {some(names, 3)} is negative, so their scale is unclear",
            remedy("they are in dB", values="db"),
            remedy("they are linear powers", values="power"),
            remedy("they are amplitudes", values="magnitude"),
        )
    if "none" not in listed(options.not_heard):
        odd = markers.gain_markers(found, counts)
        impossible = markers.impossible_gain(found)
        odd = odd if impossible is None else np.union1d(odd, [impossible])
        if odd.size:
            error = markers.undeclared(odd.tolist(), "powers", "not_heard", options.not_heard)
            if impossible is not None or not source.is_own_key(GAIN):
                raise error
            source.contents.warnings.append(error.finding)
    return gains


def read_ranges(
    source: Source, declared: dict[str, Any], options: ReadOptions, site: Site | None
) -> Variable:
    """(sample, station) metres."""
    option, given = markers_option(RANGE.name, options, source.columns)
    stored = source.columns[RANGE.name].mapped(partial(markers.without_markers, markers=given))
    if source.contents.exported or stored.dtype.kind not in "fiu":
        return stored
    found, counts = markers.histogram(source.packets.get(RANGE.name, stored))
    # A time difference is zero at its reference station, and has any offset.
    absolute = declared.get("timing", site.timing if site else None) != "tdoa"
    odd = markers.range_markers(found, counts)
    if (odd := odd if absolute else odd[odd != 0]).size and "none" not in listed(given):
        error = markers.undeclared(odd.tolist(), "ranges", option, given)
        # Radios also round a negative range up to zero.
        if odd.any() and not source.is_own_key(RANGE):
            raise error
        source.contents.warnings.append(error.finding)
    unit = options.range_unit or lengths.named_unit(
        map(_without_station, source.contents.taken(RANGE.role))
    )
    if not unit and absolute:
        lengths.require_metre_ranges(found, counts)
    return stored.mapped(lambda ranges: ranges * lengths.METRES[unit or "m"])


def _without_station(name: str) -> str:
    """A column of ranges may name its station, in whose name "ft" or "cm" is no unit."""
    if not (match := RANGE_COLUMN.fullmatch(name)):
        return ungrouped(name)
    start, end = match.span("after" if match["after"] else "before")
    return name[:start] + name[end:]


def read_cirs(
    source: Source, declared: dict[str, Any], options: ReadOptions, site: Site | None
) -> Variable:
    """(sample, station, tap) complex taps."""
    stored, name = (
        source.columns["cir"],
        printable(next(iter(source.contents.taken("cir", "real")), "")),
    )
    spelling = plain(ungrouped(name))
    domain = declared.get("domain") or (site.domain if site else None)
    if domain is None and spelling in ("csi", "csi_data", "cfr", "h"):
        raise Unclear(
            f"{name} may hold taps or subcarriers",
            remedy("it holds subcarriers", domain="frequency"),
            remedy("it holds taps", domain="taps"),
        )
    domain = domain or "taps"
    values: Any = declared.get("values") or (site.values if site and site.taps else None)
    real = stored.dtype.kind in "fiu" and len(stored.shape) == 3
    if options.not_heard and len(stored.shape) == 3:
        stored = stored.mapped(partial(_unmarked_links, not_heard=options.not_heard))
    # Espressif's tools write CSI_DATA with the imaginary part first.
    words = {spelling.upper(), *source.contents.head.get("type", ())}
    esp32 = "CSI_DATA" in words and values in (None, "complex")
    if real and (order := options.interleaved or ("qi" if esp32 else None)):
        if stored.shape[2] % 2:
            raise InvalidInput(f"{name} has {stored.shape[2]} numbers a link, which are not pairs")
        step, pairs = 1 if order == "iq" else -1, (stored.shape[1], stored.shape[2] // 2, 2)
        stored = stored.mapped(lambda each: each.reshape(len(each), *pairs)[..., ::step])
    if stored.dtype.kind == "c" or (len(stored.shape) == 4 and domain != "sparse"):
        if options.values not in (None, "complex"):
            raise InvalidInput(f"{name} holds complex values, not {options.values}")
        values = "complex"
        if domain != "sparse":
            stored = _complex(stored, domain, source, options)
    elif values in (None, "complex"):
        scales = {"magnitude": "magnitudes", "power": "linear powers", "db": "in dB"}
        remedies = [remedy(f"they are {words}", values=each) for each, words in scales.items()]
        paired = [
            remedy("real and imaginary parts alternate", interleaved="iq"),
            remedy("each imaginary part comes first", interleaved="qi"),
        ] * (real and stored.shape[2] % 2 == 0)
        raise Unclear(
            f"{name} holds real numbers",
            *(paired + remedies if domain == "frequency" else remedies + paired),
        )
    if domain == "sparse" and len(stored.shape) != 4:
        raise InvalidInput(f"sparse paths are pairs of a delay and a strength, and {name} is not")
    grid = site.tap_delays_ns() if site else None
    taps = options.taps or (site.taps if site else None)
    if taps and (spacing := declared.get("tap_spacing_ns")):
        grid = np.arange(taps) * spacing
    start, stop = map(int, options.tap_window.split(":")) if options.tap_window else (0, None)

    def convert(numbers: Array) -> Array:
        cir = to_cir(numbers, values, domain, grid)
        if stop is not None and not start < stop <= cir.shape[2]:
            raise Unclear(
                f"the window must lie within the {cir.shape[2]} taps", remedy(tap_window=None)
            )
        return cir[..., start:stop]

    cirs = stored.mapped(convert)
    if "divisor" in source.columns:
        return cirs.mapped(_divided, source.columns["divisor"])
    if options.divide_by:
        with parsing("the divisor as a number"):
            return cirs.mapped(partial(_divided, divisor=np.array(float(options.divide_by))))
    return cirs


def _unmarked_links(numbers: Array, not_heard: str) -> Array:
    marked = np.isnan(markers.without_markers(numbers, not_heard)).all(2, keepdims=True)
    return np.where(marked, np.nan, numbers)


def _complex(stored: Variable, domain: str, source: Source, options: ReadOptions) -> Variable:
    """Complex taps or subcarriers, mended as the options say, and checked on their first rows."""
    if options.unsigned not in (None, "none") and stored.dtype.kind in "cfiu":
        stored = stored.mapped(partial(iq.signed, unsigned=options.unsigned))
    stored = stored.mapped(partial(to_cir, values="complex", domain="taps"))
    if options.guard_subcarriers and domain == "frequency":
        stored = stored.mapped(partial(iq.without_guards, guards=options.guard_subcarriers))
    if stored.size and len(stored.shape) == 3 and not source.contents.exported:
        with np.errstate(all="ignore"):
            first = next(stored.batches())
            if not options.unsigned:
                iq.require_signed(first)
            if domain == "frequency" and not options.guard_subcarriers:
                iq.require_clean_guards(first)
    return stored


def _divided(cir: Array, divisor: Array) -> Array:
    heard = (np.abs(cir) > 0).any(2)
    if divisor.dtype.kind not in "fiu" or (heard & ~(np.isfinite(divisor) & (divisor > 0))).any():
        raise InvalidInput("the divisor must be a positive number for each link with taps")
    with np.errstate(all="ignore"):
        return cir * (1 / np.where(heard, divisor, 1)).astype(np.float32)[..., None]
