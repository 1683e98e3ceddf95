"""Keeping and reading the audit trail.

An entry is written before its request is carried out, so that no change can be without one. It
outlives erasure, so it holds no text unless the field is known to be about no person.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import orjson

from sigchart.errors import Unavailable
from sigchart.runtime.service import Service
from sigchart.schemas.audit import AuditEntry, AuditQuery
from sigchart.schemas.common import Page
from sigchart.schemas.keys import ENVIRONMENT_KEY, Key
from sigchart.storage import audit

_HIDDEN = "…"
_PLAIN_TEXT = {
    *("activate", "events", "kind", "method", "role", "sites", "station", "strategy"),
    *("stations", "zones", "timing", "values", "domain", "carries", "unknown_stations"),
}
# Not even as numbers: who somebody is, and where and when they stood.
_PERSONAL = {
    "device",
    "surveyor",
    "source",
    "name",
    "task_id",
    "x",
    "y",
    "since",
    "until",
}
_IDENTITIES = ("id", "number", "version")
_MOST_FIELDS, _MOST_NAMES, _LONGEST_TEXT, _DEEPEST = 40, 10, 128, 2


class Request(NamedTuple):
    key_id: int
    action: str
    method: str
    route: str
    parameters: Mapping[str, str]  # of the path and the query
    body: bytes = b""

    def entry(self) -> dict[str, Any]:
        """Its columns in the trail."""
        given = {name: _typed(text) for name, text in self.parameters.items()} | _fields(self.body)
        details = _shown({name: value for name, value in given.items() if name != "site"})
        site = self.parameters.get("site", "")[:64] if "{site}" in self.route else None
        columns = {name: getattr(self, name) for name in ("key_id", "action", "method", "route")}
        return columns | {"site": site, "details": details}


def begin(service: Service, request: Request) -> tuple[int, dict[str, Any]]:
    """Record a request that is about to be carried out. Return the entry's id and columns."""
    entry = request.entry()
    with service.database.write() as connection:
        return audit.add(connection, **entry), entry


def end(
    service: Service,
    begun: tuple[int, dict[str, Any]],
    status: int,
    reply: bytes = b"",
    site: str | None = None,
) -> None:
    """Add the outcome. A refusal has changed nothing, but a failure may have."""
    entry_id, entry = begun
    with suppress(Unavailable), service.database.write() as connection:
        if 400 <= status < 500:
            audit.delete(connection, entry_id)
        else:
            audit.change(connection, entry_id, **_outcome(entry, status, reply, site))


def record(service: Service, request: Request, status: int, reply: bytes) -> None:
    """Record a request afterwards."""
    entry = request.entry()
    with service.database.write() as connection:
        audit.add(connection, **entry | _outcome(entry, status, reply, None))


def listed(service: Service, key: Key, wanted: AuditQuery) -> Page[AuditEntry]:
    def entry(row: Any) -> AuditEntry:
        name = ENVIRONMENT_KEY if row.key_id == 0 else row.key_name
        return AuditEntry(**row._asdict() | {"key_name": name})

    with service.database.read() as connection:
        return Page.of(audit.listed(connection, key, wanted), wanted, entry)


def _outcome(entry: dict[str, Any], status: int, reply: bytes, site: str | None) -> dict[str, Any]:
    """From a reply: what it identifies or else what it counts, and the site that it is of."""
    fields = _fields(reply)
    made = {name: fields[name] for name in _IDENTITIES if name in fields}
    if "definition" in fields:
        site = fields["name"]
    elif "added" in fields or not (made or entry["method"] in ("PUT", "PATCH")):
        made |= {name: value for name, value in fields.items() if type(value) is int and value}
    if "_id}" in entry["route"]:
        made.pop("id", None)  # The path has given it.
    site = entry["site"] or site or fields.get("site")
    return {"status": status, "site": site, "details": _shown(made) | entry["details"]}


def _fields(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(fields := orjson.loads(body), dict):
            return fields
    return {}


def _typed(text: str) -> Any:
    """A parameter as the number or truth value that it spells, or else as text."""
    with suppress(ValueError):
        if isinstance(value := orjson.loads(text), int | float):
            return value
    return text


def _shown(value: Any, field: str = "", depth: int = 0) -> Any:
    if field in _PERSONAL or (depth >= _DEEPEST and isinstance(value, dict)):
        return _HIDDEN
    if isinstance(value, dict):
        fields = islice(value.items(), _MOST_FIELDS)
        return {name[:_LONGEST_TEXT]: _shown(each, name, depth + 1) for name, each in fields}
    if isinstance(value, list):
        names = [each.get("name") if isinstance(each, dict) else each for each in value]
        named = field in _PLAIN_TEXT and all(isinstance(name, str) for name in names)
        if named and len(names) <= _MOST_NAMES:
            return [_shown(name, field) for name in names]
        return f"{len(value)} listed"
    if isinstance(value, str):
        return value[:_LONGEST_TEXT] if field in _PLAIN_TEXT else _HIDDEN
    return value
