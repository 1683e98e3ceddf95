"""Writing and listing measurements.

Arrays are little-endian bytes over the row's `stations`, which are places in the site's list.
Where that is null, they are over the whole list at the time, retired stations included. Stations
are only ever appended, so a shorter array lacks just the newer ones.
"""

import struct
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from xxhash import xxh3_128

from sigchart.arrays import Array
from sigchart.errors import NotFound
from sigchart.links import GAIN, LINK_VALUES, OPTIONAL_VALUES, RANGE, present, require_declared
from sigchart.measurements import Measurements
from sigchart.schemas.measurements import MeasurementQuery, Stored
from sigchart.site import Site
from sigchart.storage import imports, labels, sites
from sigchart.storage.schema import Row, numbered_table, page, required, site_column, upsert
from sigchart.storage.sites import StoredSite

table = numbered_table(
    "measurements",
    site_column(),
    required("digest", sa.LargeBinary),
    sa.Column("device", sa.Text),
    sa.Column("timestamp", sa.Double),
    required("received_at", sa.Double),
    sa.Column("stations", sa.LargeBinary),
    # float32 per station; for CIRs complex64, station x tap. Gains are kept even beside CIRs.
    *(sa.Column(value.name, sa.LargeBinary, nullable=value is not GAIN) for value in LINK_VALUES),
    sa.UniqueConstraint("site_id", "digest"),
    sa.Index(None, "site_id", "id"),
    sa.Index(None, "site_id", "device", "id"),
    sa.Index(None, "site_id", "device", "timestamp"),
)
with_labels = table.outerjoin(
    labels.table, sa.and_(labels.table.c.id == table.c.id, labels.standing)
)
ever_labelled = sa.or_(
    sa.exists().where(labels.table.c.id == table.c.id),
    sa.exists().where(labels.replaced.c.measurement == table.c.id),
)

_REMEMBERED_REPEATS = 500_000
_STATION = np.dtype("<u2")


class _Repeats(NamedTuple):
    """How often an upload has had each sample so far."""

    as_sent: Counter[bytes]
    without_labels: Counter[bytes]


def store(
    connection: sa.Connection,
    site: StoredSite,
    chunks: Iterable[Measurements],
    key_id: int | None = None,
    on_ids: Callable[[Array], object] = lambda ids: None,
    import_id: int | None = None,
) -> Stored:
    """Store one upload with its labels, leaving out what is stored already.

    Chunks are aligned to `site.stored_names`. `on_ids` gets each chunk's measurement ids.
    """
    repeats = _Repeats(Counter(), Counter())
    rows = added = labelled = 0
    for chunk in chunks:
        if site.unsettled and not rows:
            site = sites.settle(connection, site, chunk.links)
        require_declared(chunk.links, site.definition.carried, f"site {site.name!r}")
        chunk = chunk.on_floors(site.definition)
        ids, new = _insert(connection, site, chunk, repeats)
        if import_id is not None:
            imports.share(connection, import_id, ids, new, chunk.labelled)
        labelled += labels.add_from(connection, site, replace(chunk, id=ids), key_id, chunk.id)
        on_ids(ids)
        rows, added = rows + len(chunk), added + len(new)
        if len(repeats.as_sent) > _REMEMBERED_REPEATS:
            repeats = _Repeats(Counter(), Counter())
    sites.count(connection, site, measurements=added, labels=labelled)
    return Stored(added=added, duplicates=rows - added, labels=labelled)


def carrying(definition: Site) -> sa.ColumnElement[bool]:
    """The condition for having the optional link values that a site declares, and no others.

    Release 0.1.0 stored rows with and without first-tap delays side by side.
    """
    return sa.and_(
        *(
            table.c[value.name].is_(None) == (value not in definition.carried)
            for value in OPTIONAL_VALUES
        )
    )


def any_carrying(connection: sa.Connection, site: StoredSite, definition: Site) -> bool:
    query = sa.select(table.c.id).where(table.c.site_id == site.id, carrying(definition))
    return connection.scalar(query.limit(1)) is not None


def listed(connection: sa.Connection, site: StoredSite, wanted: MeasurementQuery) -> Sequence[Row]:
    shown = table.c["id", "device", "timestamp", "received_at", "stations", GAIN.name, RANGE.name]
    query = sa.select(*shown, *labels.table.c["x", "y", "floor"]).select_from(with_labels)
    # Walking the labels' own index finds a few labels among many measurements at once.
    walked = labels.table if wanted.labelled else table
    query = query.where(walked.c.site_id == site.id)
    if wanted.labelled is False:
        query = query.where(labels.table.c.id.is_(None))
    if wanted.device is not None:
        query = query.where(table.c.device == wanted.device)
    return page(connection, query, walked.c.id, wanted)


def stations_of(row: Row) -> Array:
    """The places in the site's list of the stations that the row's arrays hold."""
    if row.stations is None:
        return np.arange(len(row.path_gain_db) // np.dtype(np.float32).itemsize)
    return np.frombuffer(row.stations, _STATION)


def unlabelled_at(
    connection: sa.Connection, site: StoredSite, device: str, time_s: float, within_s: float
) -> Row | None:
    """A device's measurement at that time, or its only one near it, unless it has had a label."""
    label = ever_labelled.label("labelled")
    query = sa.select(table, label).filter_by(site_id=site.id, device=device or None)
    for reach_s in (0, within_s):
        near = table.c.timestamp.between(time_s - reach_s, time_s + reach_s)
        if rows := connection.execute(query.where(near).limit(2)).all():
            return rows[0] if len(rows) == 1 and not rows[0].labelled else None
    return None


def require_stored(connection: sa.Connection, site: StoredSite, ids: Sequence[int]) -> None:
    query = sa.select(table.c.id).where(table.c.site_id == site.id, table.c.id.in_(ids))
    if missing := set(ids) - set(connection.scalars(query)):
        raise NotFound(f"site {site.name!r} has no measurement {min(missing)}")


def during(
    connection: sa.Connection, site: StoredSite, device: str | None, since: float, until: float
) -> sa.Result[int, float]:
    """The `id` and `time` of a device's measurements in a span, ends included.

    One that was sent without a timestamp counts from when it arrived.
    """
    mine = sa.select(table.c.id).where(table.c.site_id == site.id, table.c.device == device)
    timed = mine.add_columns(table.c.timestamp.label("time"))
    timed = timed.where(table.c.timestamp.between(since, until))
    untimed = mine.add_columns(table.c.received_at).where(table.c.timestamp.is_(None))
    return connection.execute(
        timed.union_all(untimed.where(table.c.received_at.between(since, until)))
    )


def _insert(
    connection: sa.Connection, site: StoredSite, chunk: Measurements, repeats: _Repeats
) -> tuple[Array, set[int]]:
    """Return each sample's id, and those of them that are new."""
    now, declared = time.time(), (site.definition.signal, *site.definition.carried)
    links = {value.name: getattr(chunk, value.name) for value in declared}
    links[GAIN.name] = chunk.gains_db()
    digests, unlabelled = _digests(chunk, links, site.definition, repeats)
    for at in _stored_unlabelled(connection, site, chunk, digests, unlabelled):
        digests[at] = unlabelled[at]
    held = np.any([present(array) for array in links.values()], axis=0)
    whole = held.all(axis=1).tolist()

    def arrays(at: int) -> dict[str, bytes | None]:
        if whole[at]:
            return {"stations": None} | {k: each[at].tobytes() for k, each in links.items()}
        stations = np.flatnonzero(held[at]).astype(_STATION)
        kept = {name: each[at, stations].tobytes() for name, each in links.items()}
        return {"stations": stations.tobytes(), **kept}

    rows = [
        {
            "site_id": site.id,
            "digest": digests[at],
            "device": device or None,
            "timestamp": None if np.isnan(timestamp) else timestamp,
            "received_at": now,
            **arrays(at),
        }
        for at, (device, timestamp) in enumerate(
            zip(chunk.device.tolist(), chunk.timestamp.tolist(), strict=True)
        )
    ]
    if not rows:
        return chunk.id, set()
    found = table.c["digest", "id"]
    insert = upsert(connection, table).on_conflict_do_nothing().returning(*found)
    ids: dict[bytes, Any] = {row.digest: row.id for row in connection.execute(insert, rows)}
    new = set(ids.values())
    if missing := [digest for digest in digests if digest not in ids]:
        query = sa.select(*found).where(table.c.site_id == site.id, table.c.digest.in_(missing))
        ids |= {row.digest: row.id for row in connection.execute(query)}
    return np.array([ids[digest] for digest in digests]), new


def _stored_unlabelled(
    connection: sa.Connection,
    site: StoredSite,
    chunk: Measurements,
    digests: list[bytes],
    unlabelled: dict[int, bytes],
) -> Iterator[int]:
    """The samples that first came without their label, and have not been given another since."""

    def stored(wanted: Iterable[bytes]) -> dict[bytes, int]:
        query = sa.select(*table.c["digest", "id"]).where(table.c.site_id == site.id)
        rows = connection.execute(query.where(table.c.digest.in_(wanted)))
        return {row.digest: row.id for row in rows}

    if not (earlier := unlabelled and stored(unlabelled.values())):
        return
    as_labelled = stored([digests[at] for at in unlabelled])
    had = defaultdict(list)
    for each, id in ((labels.table, "id"), (labels.replaced, "measurement")):
        query = sa.select(*each.c[id, "x", "y", "floor"]).where(each.c[id].in_(earlier.values()))
        for measurement, *label in connection.execute(query):
            had[measurement].append(tuple(label))
    for at, digest in unlabelled.items():
        if digest in earlier and digests[at] not in as_labelled:
            given = had[earlier[digest]]
            if not given or (*chunk.position[at].tolist(), chunk.floor[at]) in given:
                yield at


def _digests(
    chunk: Measurements, links: dict[str, Array], site: Site, repeats: _Repeats
) -> tuple[list[bytes], dict[int, bytes]]:
    """What makes two samples the same measurement: device, time and signal.

    Equal samples within an upload are repeats rather than retries, so they are numbered.
    Where a label is part of a sample's digest, the one that it would have without is returned too.
    """
    gains, carried = links[GAIN.name], [np.nan_to_num(links[each.name]) for each in site.carried]
    heard = chunk.heard_links()
    # Absent stations at the end are left out, so that adding a station changes no digest.
    widths = (heard.shape[1] - heard[:, ::-1].argmax(1)).tolist()
    signal = np.nan_to_num(gains, nan=np.inf) if chunk.cir is None else chunk.cir
    # Whole-dB gains recur at other positions; without a time, only the label tells them apart.
    by_position = np.isnan(chunk.timestamp) & (chunk.cir is None)
    identity = np.c_[chunk.timestamp, np.where(by_position[:, None], chunk.position, np.nan)]
    identity, nowhere = np.nan_to_num(identity, nan=np.inf), np.full(3, np.inf)
    devices, floors = chunk.device.tolist(), (chunk.floor * by_position).tolist()

    def digest(at: int, place: Array, floor: int, seen: Counter[bytes]) -> bytes:
        state = xxh3_128(devices[at].encode() + b"\0" + place.tobytes())
        state.update(signal[at, : widths[at]].tobytes())
        for array in carried:
            state.update(array[at, : widths[at]].tobytes() if array[at].any() else b"")
        if floor:
            state.update(b"floor %d" % floor)
        first = state.digest()
        seen[first] += 1
        state.update(struct.pack("<Q", seen[first]))
        return state.digest()

    digests = [digest(at, identity[at], floors[at], repeats.as_sent) for at in range(len(chunk))]
    # Unlabelled samples count too, so that a label does not go to one of the same upload.
    untimed = np.flatnonzero(by_position).tolist()
    bare = {at: digest(at, nowhere, 0, repeats.without_labels) for at in untimed}
    return digests, {at: bare[at] for at in np.flatnonzero(by_position & chunk.labelled).tolist()}
