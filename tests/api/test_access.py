"""Keys, roles and sites, over every route."""

import re
import socket
import stat

import pytest
import sqlalchemy as sa

from sigchart import Client
from sigchart.api.app import ROUTERS
from sigchart.api.guard import Guarded
from sigchart.errors import Forbidden, Unauthorized
from sigchart.storage import keys

ROUTES = [route for router in ROUTERS for route in router.routes]
GUARDED = [route for route in ROUTES if isinstance(route, Guarded)]
ROLES = ("read", "ingest", "admin")


def call(session, route, site):
    path = re.sub(r"\{(\w+)[^}]*\}", lambda match: site if match[1] == "site" else "1", route.path)
    return session.request(min(route.methods), path).status_code


def test_only_probes_docs_and_static_files_are_open():
    unguarded = {route.path for route in ROUTES if not isinstance(route, Guarded)}
    assert not {path for path in unguarded if re.match("/(v1|v2|nlmf|metrics)", path)} - {
        "/v2/health/live",
        "/v2/health/ready",
    }


def test_every_route_refuses_no_key_the_wrong_role_and_another_site(server, name):
    by_role = {role: server.session(server.client.create_key(role, role).secret) for role in ROLES}
    foreign = server.session(server.client.create_key("other", "admin", ["elsewhere"]).secret)
    strangers = [server.session(None), server.session("sck_guessed")]
    assert len(GUARDED) > 50
    for route in GUARDED:
        access = route.openapi_extra
        for stranger in strangers:
            assert call(stranger, route, name) == 401, route.path
        for role in set(ROLES) - set(access["x-roles"]):
            assert call(by_role[role], route, name) == 403, route.path
        if "{site}" in route.path or "x-all-sites" in access:
            assert call(foreign, route, name) == 403, route.path


def test_a_read_key_changes_nothing_and_an_ingest_key_sees_no_positions():
    def open_to(role, method):
        return {
            route.path.rpartition("/")[2]
            for route in GUARDED
            if role in route.openapi_extra["x-roles"] and method in route.methods
        }

    computations = {"locate", "chart", "signatures", "suggestions", "infer", "determine-location"}
    assert open_to("read", "POST") <= computations
    assert not open_to("read", "PUT") | open_to("read", "PATCH") | open_to("read", "DELETE")
    private = {"devices", "{device:path}", "measurements", "labels", "export", "download"}
    assert not open_to("ingest", "GET") & private


def test_routes_without_a_site_in_their_path_keep_to_the_keys_sites(server, name, hall, surveyed):
    server.client.create_site(name, hall.site)
    server.client.upload(name, surveyed[:3])
    job = server.client.cancel(server.client.start_training(name).id)
    foreign = Client(server.url, server.client.create_key("other", "admin", ["elsewhere"]).secret)
    assert not list(foreign.sites())
    for attempt in (
        lambda: foreign.job(job.id),
        lambda: foreign.cancel(job.id),
        lambda: foreign.create_site(f"{name}-2", hall.site),
    ):
        with pytest.raises(Forbidden) as refusal:
            attempt()
        assert repr(name) not in str(refusal.value)


def test_an_ingest_key_cannot_create_a_site_by_import(server, name, tmp_path):
    (file := tmp_path / "gains.csv").write_text("rssi_1,rssi_2\n-70,-80\n")
    with pytest.raises(Forbidden, match="admin"):
        Client(server.url, server.client.create_key("in", "ingest").secret).import_file(name, file)


def test_keys_are_stored_hashed_and_can_be_revoked(each_server):
    key = each_server.client.create_key("viewer", "read")
    with each_server.service.database.read() as connection:
        assert key.secret not in str(connection.execute(sa.select(keys.table)).all())
    viewer = Client(each_server.url, key.secret)
    assert viewer.whoami().name == "viewer"
    each_server.client.revoke_key(key.id)
    with pytest.raises(Unauthorized, match="revoked"):
        viewer.whoami()


def test_the_defaults_are_private(server):
    folder = server.settings.data_dir
    for path in (folder, folder / "admin.key", folder / "sigchart.sqlite3"):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
    assert server.key not in server.log.read_text()
    # Binding another loopback address succeeds only if the service does not listen everywhere.
    socket.create_server(("127.0.0.2", server.port)).close()


def test_the_local_admin_key_goes_only_to_the_local_service(server, monkeypatch):
    monkeypatch.setenv("SIGCHART_DATA_DIR", str(server.settings.data_dir))
    assert Client().whoami().role == "admin"
    with pytest.raises(Unauthorized, match="send a key"):
        Client(f"{server.url}/.").whoami()
