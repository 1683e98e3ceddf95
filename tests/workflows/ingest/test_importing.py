"""Imports: what they attach to, and undoing them."""

import time

import numpy as np
import pytest
import sqlalchemy as sa

from replicas import ADMIN, add_site, stored_site
from sigchart import Site, Station
from sigchart.errors import Conflict, Forbidden, InvalidInput, NotFound
from sigchart.schemas.common import Paging
from sigchart.schemas.labels import LabelFilter, NewLabel
from sigchart.schemas.measurements import MeasurementQuery
from sigchart.schemas.models import Promotion, Training
from sigchart.schemas.sites import SiteChange
from sigchart.storage import imports, jobs, models
from sigchart.workflows import sites
from sigchart.workflows.ingest import collecting, importing, retention
from sigchart.workflows.models import versions
from sigchart.workflows.surveys import labelling

SITE = Site(stations=(Station(name="a", position_m=(0, 0)), Station(name="b"), Station(name="c")))


class Files:
    """A site of untimed gains. A row is a number, which makes its gains, or that and its x."""

    def __init__(self, service, folder):
        self.service, self.file = service, folder / "rows.npz"
        add_site(service, "hall", SITE)

    def send(self, *rows, key=ADMIN, arrays=(), **options):
        number, x = np.array([row if isinstance(row, tuple) else (row, np.nan) for row in rows]).T
        given = {"path_gain_db": -60 - np.c_[number, number, number], "position": np.c_[x, x]}
        np.savez(self.file, **given, station_names=list("abc"), **dict(arrays))
        wanted = importing.ImportOptions(**options)
        return importing.import_file(self.service, key, "hall", self.file, wanted)

    def undo(self, imported):
        return importing.undo(self.service, "hall", imported.id)

    @property
    def stored(self):
        return collecting.listed(self.service, "hall", MeasurementQuery()).items

    @property
    def rows(self):
        """As `send` takes them. The site's counts must agree."""
        stored, site = self.stored, stored_site(self.service, "hall")
        assert site.measurements == len(stored)
        assert site.labels == sum(each.x is not None for each in stored)
        numbered = [(-60 - each.path_gain_db["a"], each.x) for each in stored]
        return [number if x is None else (number, x) for number, x in numbered]

    @property
    def positions(self):
        return [each.position_m for each in stored_site(self.service, "hall").definition.stations]

    def label(self, at, x):
        new = NewLabel(measurement=self.stored[at].id, x=x, y=x)
        labelling.put(self.service, ADMIN, "hall", [new])


@pytest.fixture
def files(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_PER_TRANSACTION", 2)
    monkeypatch.setattr(importing, "GAP_S", 0)
    return Files(pair[0], tmp_path)


def test_positions_attach_to_untimed_rows_that_came_without(files):
    files.send(1, 2, 2, 3)
    labelled = [(1, 5), (2, 6), (2, 7), 3]
    done = files.send(*labelled)
    assert (done.added, done.labels, files.rows) == (0, 3, labelled)
    assert files.send(*labelled).id is files.send(1, 2, 2, 3).id is None

    # Equal gains at another place are another measurement, and a retry finds it again.
    assert (files.send((1, 8)).added, files.send((1, 8)).added) == (1, 0)
    # Nor does a label go to an equal row of its own file.
    assert (files.send(4, (4, 9)).added, files.send(4, (4, 9)).added) == (2, 0)

    files.label(0, 4)
    with pytest.raises(Conflict, match="to correct a label"):
        files.send(*labelled)


def test_undoing_takes_out_only_what_the_file_alone_brought(files):
    bare, placed, overlapping = files.send(1, 2, 3), files.send((1, 5), (2, 6)), files.send(3, 4)
    assert files.undo(placed).labels == 2
    assert files.rows == [1, 2, 3, 4]

    again = files.send((1, 7))
    undone = files.undo(bare)
    assert (undone.measurements, undone.kept, files.rows) == (1, 2, [(1, 7), 3, 4])
    files.undo(again), files.undo(overlapping)
    assert files.rows == []
    assert not any(files.undo(bare).model_dump().values())
    assert files.send(1, 2, 3).added == 3
    listed = importing.listed(files.service, "hall", Paging()).items
    assert [(each.added, each.labels, bool(each.undone_at)) for each in listed] == [
        *[(3, 0, True), (0, 2, True), (1, 0, True), (0, 1, True)],
        (3, 0, False),
    ]


@pytest.mark.parametrize("database_url", [None])
def test_any_order_of_undoing_leaves_what_the_other_files_hold(files, rng):
    for _ in range(8):
        sent = {}
        for own in range(10, 14):
            chosen = [*rng.choice(6, 3, replace=False).tolist(), own]
            rows = [(each, each) if rng.random() < 0.5 else each for each in chosen]
            # With a time, a row is the same measurement whether or not it has its position.
            sent[files.send(*rows, arrays={"timestamp": np.add(chosen, 1.7e9)}).id] = rows
        for at in rng.permutation(4):
            importing.undo(files.service, "hall", gone := list(sent)[at % len(sent)])
            del sent[gone]
            left = {row for rows in sent.values() for row in rows}
            assert set(files.rows) == {row for row in left if (row, row) not in left}
    with files.service.database.read() as connection:
        assert not connection.scalar(sa.select(sa.func.count()).select_from(imports.shares))


def test_labels_made_since_stay_with_their_measurements(files):
    imported = files.send((1, 5), (2, 6), (3, 7), 4, 5)
    files.label(0, 4), files.label(3, 8)
    labelling.set_retracted(
        files.service, "hall", LabelFilter(measurements=[files.stored[1].id]), True
    )
    undone = files.undo(imported)
    assert (undone.measurements, undone.labels, undone.kept) == (3, 1, 2)
    assert files.rows == [(1, 4), (4, 8)]

    # They now belong to no file, so one that has them too cannot take them away.
    files.undo(files.send((4, 8), 6))
    assert files.rows == [(1, 4), (4, 8)]


def test_models_trained_since_are_marked_and_running_jobs_start_again(files, model):
    def train():
        with files.service.database.write() as connection:
            site = stored_site(files.service, "hall")
            models.add(connection, site, model, Promotion(promoted=False, reason="given"))
            return jobs.add(connection, site, Training())

    train()
    imported, job = files.send(1, file_name="wrong.csv"), train()
    assert files.undo(imported).models == [2]
    before, since = versions.listed(files.service, "hall", Paging()).items
    assert "has been undone" in since.warnings[-1] and since.warnings[:-1] == before.warnings
    with files.service.database.read() as connection:
        assert jobs.get(connection, job.id).erasures == 1


def test_a_stations_table_places_the_stations_of_a_site_that_exists(files):
    table = "name,x,y,z\na,1,2,3\nb,4,5,6\n"
    files.send(1)
    with pytest.raises(Forbidden):
        files.send(1, stations=table, key=ADMIN.model_copy(update={"role": "ingest"}))
    with pytest.raises(InvalidInput, match="floor"):
        files.send(2, stations="name,x,y,floor\na,1,2,7\n")
    placed = files.send(1, stations=table)
    assert (placed.placed_stations, files.positions) == (["a", "b"], [(1, 2, 3), (4, 5, 6), None])

    # A file's own positions only fill in gaps.
    own = files.send(1, arrays={"station_positions": np.full((3, 2), 9.0)})
    assert (own.placed_stations, files.positions[1:]) == (["c"], [(4, 5, 6), (9, 9)])

    sites.change(files.service, "hall", SiteChange(stations=[{"name": "b", "position_m": (7, 7)}]))
    assert files.undo(placed).restored_stations == ["a"]
    assert (files.positions, files.rows) == ([(0, 0), (7, 7), (9, 9)], [1])


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1)])
def test_a_station_stands_where_the_latest_import_that_is_left_put_it(files, order):
    standing = {
        at: (x, files.send(at + 1, stations=f"name,x,y\na,{x},0\n"))
        for at, x in enumerate((5, 6, 5))
    }
    for at in order:
        files.undo(standing.pop(at)[1])
        assert files.positions[0] == (standing[max(standing)][0] if standing else 0, 0)


def test_a_part_of_a_file_stays_when_the_whole_is_undone(files):
    whole, part = files.send((1, 5), 2, 3), files.send((1, 5), 2)
    assert (part.added, files.send((1, 5), 2).id) == (0, None)
    files.undo(whole)
    assert files.rows == [(1, 5), 2]
    files.undo(part)
    assert files.rows == []


def test_erasure_leaves_no_way_from_an_import_to_a_person(files):
    hers = files.send((1, 5), 2, arrays={"device": ["ada"] * 2}, file_name="walk_Ada-2.csv")
    files.send(3, file_name="canada.csv")
    erased = retention.erase_device(files.service, "hall", "ada", keep_labels=True)
    listed = importing.listed(files.service, "hall", Paging()).items
    assert (erased.file_names, [each.file_name for each in listed]) == (1, [None, "canada.csv"])
    files.undo(hers)
    assert files.rows == [(1, 5), 3]


def test_arrays_are_set_at_a_site_that_exists(files):
    def radios():
        return stored_site(files.service, "hall").definition.station_array

    table = files.send(1, stations="name,array\nb,east\nc,east\n")
    assert (radios(), files.positions[0]) == (("", "east", "east"), (0, 0))
    own = files.send(1, arrays={"station_array": ["x", "y", "z"]})
    assert radios() == ("x", "east", "east")
    option = files.send(1, station_array="p,p,q")
    assert radios() == ("p", "p", "q")
    files.undo(option), files.undo(own), files.undo(table)
    assert radios() == ("", "", "")


def test_an_import_is_undone_although_a_stations_old_floor_has_gone(files):
    upstairs = SiteChange(floors=[{"number": 1}], stations=[{"name": "a", "floor": 1}])
    sites.change(files.service, "hall", upstairs)
    moved = files.send(1, stations="name,x,y,floor\na,1,2,0\n")
    sites.change(files.service, "hall", SiteChange(remove_floors=[1]))
    assert (files.undo(moved).restored_stations, files.rows) == ([], [])


def test_a_stations_table_may_come_alone(files):
    files.file.touch()
    options = importing.ImportOptions(stations="name,x,y\nb,4,5\n")
    placed = importing.import_file(files.service, ADMIN, "hall", files.file, options)
    assert files.positions == [(0, 0), (4, 5), None]
    assert (files.undo(placed).restored_stations, files.positions[1]) == (["b"], None)


def test_a_file_for_a_new_site_is_not_merged_into_another(files):
    with pytest.raises(Conflict, match="exists already"):
        files.send(1, only_new=True)
    add_site(files.service, "other", SITE)
    with pytest.raises(NotFound, match="no import"):
        importing.undo(files.service, "other", files.send(1).id)


def test_commands(server, name, tmp_path, command):
    server.client.create_site(name, SITE)
    (rows := tmp_path / "monday.csv").write_text(f"time,a,b,c\n{time.time()},-60,-70,-80\n")
    (table := tmp_path / "stations.csv").write_text("name,x,y\na,3,4\n")
    assert "1 stations placed" in command("import", name, rows, "--stations", table)
    command("export", name, "--out", table := tmp_path / "export.csv")
    assert table.read_text().endswith(",-60.0,-70.0,-80.0\n")
    number, file, *_ = command("imports", "list", name).splitlines()[1].split()
    assert file == "monday.csv"
    said = command("imports", "undo", name, number, "--yes")
    assert "Deleted 1 measurements" in said and "stations a" in said


def test_a_files_name_stays_text_in_the_list(server, name, tmp_path, command):
    server.client.create_site(name, SITE)
    (rows := tmp_path / "monday.csv").write_text("a,b,c\n-60,-70,-80\n")
    server.client.import_file(name, rows, file_name="a\n\x1b]0;title\x07.csv")
    header, row = command("imports", "list", name).splitlines()
    assert "time (UTC)" in header
    assert "a  ]0;title .csv" in row
