"""Importing a file, listing the imports, and undoing one."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from pydantic import Field

from sigchart.errors import InvalidInput
from sigchart.formats import ReadOptions, inspect_file
from sigchart.measurements import Measurements
from sigchart.runtime.service import Service
from sigchart.schemas.common import Page, Paging
from sigchart.schemas.imports import Import, Imported, Undone
from sigchart.schemas.keys import Key
from sigchart.schemas.measurements import Stored
from sigchart.storage import imports, jobs, measurements, models, retention, sites
from sigchart.storage.schema import Row
from sigchart.storage.sites import StoredSite
from sigchart.workflows.ingest import conforming, station_moves
from sigchart.workflows.ingest.retention import GAP_S, rows_per_step
from sigchart.workflows.keys import require_role


class ImportOptions(ReadOptions):
    file_name: str | None = Field(
        None, max_length=255, pattern=r"^[^\x00]*$", description="For the list of imports."
    )
    only_new: bool = Field(False, description="Refuse to add the file to a site that exists.")


def import_file(
    service: Service, key: Key, name: str, path: Path, options: ImportOptions
) -> Imported:
    """Store a whole file or none of it, creating the site from the file if it is new."""
    with service.database.read() as connection:
        known = None if options.only_new else sites.find(connection, name)
    if known is None:
        require_role(key, ["admin"])
    elif options.stations and not path.stat().st_size:
        return _import_stations(service, key, known, options)
    report = inspect_file(path, options, known.definition if known else None)
    dataset = report.dataset
    moves = station_moves.wanted(key, known.definition, dataset.site, options) if known else {}
    with service.database.write() as connection:
        site = known or sites.add(connection, name, dataset.site)
        import_id = imports.begin(connection, site, options.file_name, key.name)
        ignored = 0

        def heard() -> Iterator[Measurements]:
            nonlocal ignored
            for sent in dataset.chunks():
                chunk = conforming.storable(site, sent)
                ignored += conforming.ignored_links(site, sent)
                yield chunk if (rows := chunk.heard).all() else chunk[rows]

        stored = measurements.store(connection, site, heard(), key.id, import_id=import_id)
        silent = dataset.rows - stored.added - stored.duplicates
        if silent == dataset.rows:
            raise InvalidInput("no sample in the file has energy at any station")
        moves = station_moves.make(connection, name, moves)
        listed_as = imports.end(connection, import_id, stored, moves)
    return Imported(
        **stored.model_dump() | {"ignored_links": ignored},
        silent=silent,
        created_site=known is None,
        placed_stations=list(moves),
        id=listed_as,
        warnings=report.warnings,
    )


def _import_stations(
    service: Service, key: Key, site: StoredSite, options: ImportOptions
) -> Imported:
    moves = station_moves.wanted(key, site.definition, site.definition, options)
    nothing = Stored(added=0, duplicates=0, labels=0)
    with service.database.write() as connection:
        import_id = imports.begin(connection, site, options.file_name, key.name)
        moves = station_moves.make(connection, site.name, moves)
        listed_as = imports.end(connection, import_id, nothing, moves)
    return Imported(
        **dict(nothing), silent=0, created_site=False, placed_stations=list(moves), id=listed_as
    )


def listed(service: Service, name: str, paging: Paging) -> Page[Import]:
    with service.database.read() as connection:
        rows = imports.listed(connection, sites.get(connection, name), paging)
    return Page.of(rows, paging, lambda x: Import(**x._asdict(), placed_stations=list(x.moves)))


def undo(service: Service, name: str, import_id: int) -> Undone:
    """Take out what an import brought. If this is cut off, a repeat finishes it."""
    counts: Counter[str] = Counter()
    undone = None
    while undone is None:
        time.sleep(GAP_S)
        with service.database.write() as connection:
            site = sites.get(connection, name, lock=True)
            row, step = imports.get(connection, site, import_id), rows_per_step(site)
            counts.update(done := retention.delete_imported(connection, site, import_id, step))
            if done["measurements"] or done["labels"]:
                jobs.note_erasure(connection, site)
            if done["shares"] < step:
                undone = _mark_undone(connection, site, row, counts)
    service.sites.forget()
    return undone


def _mark_undone(
    connection: sa.Connection, site: StoredSite, row: Row, counts: Counter[str]
) -> Undone:
    if not imports.mark_undone(connection, row.id):
        return Undone(**counts, restored_stations=[], models=[])
    back = station_moves.reverse(imports.pass_moves_on(connection, row), site.definition)
    restored = station_moves.make(connection, site.name, back)
    # Not by its file's name, which may be a person's: a card is beyond the reach of erasure.
    sent = datetime.fromtimestamp(row.created_at, UTC)
    warning = f"It may have learnt from the upload of {sent:%F %R} UTC, which has been undone."
    trained = models.warn(connection, site, row.created_at, warning)
    return Undone(**counts, restored_stations=list(restored), models=trained)
