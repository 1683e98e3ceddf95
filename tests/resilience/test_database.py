"""Schema, backups and data from earlier releases."""

import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from dbos import DBOS

from faults import ROWS, Uploader
from servers import eventually
from sigchart import Model, read_dataset
from sigchart.errors import Conflict, InvalidInput
from sigchart.runtime.service import Service
from sigchart.runtime.startup import prepare
from sigchart.schemas.common import Paging
from sigchart.schemas.measurements import MeasurementQuery
from sigchart.settings import Settings
from sigchart.storage import metadata
from sigchart.workflows import sites
from sigchart.workflows.ingest import collecting, locating, tracking
from sigchart.workflows.ingest.exporting import export
from sigchart.workflows.surveys import rounds

RELEASES = sorted(Path(__file__).parent.glob("releases/*.zip"))


def test_migrations_build_the_declared_schema_and_refuse_a_newer_one(database_url, tmp_path):
    DBOS.migrate(queue_alone := f"sqlite:///{tmp_path}/queue")
    queue_tables = sa.inspect(sa.create_engine(queue_alone)).get_table_names()
    assert not metadata.tables.keys() & queue_tables
    service = Service(Settings(data_dir=tmp_path, database_url=database_url))
    assert prepare(service, True)
    assert not prepare(service, True)
    with service.database.write() as connection:
        # On SQLite, DBOS's tables lie beside these.
        own = {"include_name": lambda name, kind, _: kind != "table" or name not in queue_tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=own), metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer sigchart; upgrade"):
        prepare(service, True)


def test_an_old_sqlite_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidInput, match=r"needs 3\.35 or later"):
        Service(Settings(data_dir=tmp_path))


def test_only_its_owner_reads_what_the_service_writes(server, trained_site, tmp_path):
    os.umask(0o022)  # A command that ran in this process may have changed it.
    server.client.download_model(trained_site(server), 1).save(tmp_path / "model")
    written = [*server.settings.data_dir.glob("*"), *tmp_path.rglob("*")]
    assert {"url", "sigchart.sqlite3-wal", "card.json"} <= {path.name for path in written}
    assert [path for path in written if path.stat().st_mode & 0o077] == []


def test_a_backup_taken_while_serving_restores_whole(
    each_server, trained_site, hall, surveyed, tmp_path, request
):
    site, url = trained_site(each_server), None
    with Uploader(each_server, site, hall) as load:
        eventually(lambda: load.acknowledged)
        before = list(load.acknowledged)
        if each_server.settings.database_url:
            program, url = (
                request.getfixturevalue("program"),
                request.getfixturevalue("new_postgres")(),
            )
            source = each_server.settings.database_url.get_secret_value()
            source, target = (each.replace("+psycopg", "") for each in (source, url))
            dump = subprocess.check_output([program("pg_dump"), "--format=custom", source])
            subprocess.run([program("pg_restore"), "--dbname", target], input=dump, check=True)
        else:
            done = each_server.run("backup", "--out", tmp_path / "sigchart.sqlite3")
            assert done.returncode == 0, done.stderr

    restored = Service(Settings(data_dir=tmp_path, database_url=url))
    assert not prepare(restored, True)
    stored = collecting.listed(restored, site, MeasurementQuery(limit=10_000)).items
    assert [(each.id, each.timestamp, each.x) for each in stored[: len(before)]] == before
    counts = sites.get(restored, site)
    assert counts.measurements == counts.labels == len(stored)
    assert len(stored) % ROWS == 0
    np.testing.assert_allclose(
        locating.estimate(restored, restored.serving(site), surveyed[:3]).position,
        each_server.client.locate(site, surveyed[:3]).position,
    )


def row_counts(service):
    """Of the service's own tables that have any rows."""
    with service.database.read() as connection:
        names = metadata.tables.keys() & sa.inspect(connection).get_table_names()
        counts = {x: connection.scalar(sa.text(f"SELECT count(*) FROM {x}")) for x in names}
    return {name: count for name, count in counts.items() if count}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_what_a_release_stored_still_opens(release, tmp_path):
    zipfile.ZipFile(release).extractall(tmp_path)
    exported = read_dataset(tmp_path / "export.npz").load()
    expected = np.load(tmp_path / "fixes.npz")["position"]
    found = Model.load(tmp_path / "model").locate(exported).position
    np.testing.assert_allclose(found, expected, atol=0.01)

    service = Service(Settings(data_dir=tmp_path))
    before = row_counts(service)
    assert not prepare(service, True)
    assert before.items() <= row_counts(service).items()
    found = locating.estimate(service, service.serving("hall"), exported).position
    np.testing.assert_allclose(found, expected, atol=0.01)
    for site, file in {"hall": "export.npz", "depot": "depot.npz"}.items():
        if not (tmp_path / file).exists():  # The first release kept the hall alone.
            continue
        export(service, site, tmp_path / "again.npz")
        files = "again.npz", file
        np.testing.assert_equal(*(vars(read_dataset(tmp_path / each).load()) for each in files))
    assert rounds.listed(service, "hall", Paging()).items[0].tasks["done"] == 1
    assert tracking.latest(service, "hall", "cart").model == 1
