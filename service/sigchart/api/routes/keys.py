"""API keys."""

from typing import Annotated

from fastapi import Query

from sigchart.api import guard
from sigchart.api.guard import ANY_KEY, OWNER, Caller, Live
from sigchart.schemas.common import Id, Page, Paging
from sigchart.schemas.keys import IssuedKey, Key, NewKey
from sigchart.workflows import keys

router = guard.router("keys")


@router.post("/v1/keys", status_code=201, openapi_extra=OWNER)
def create_key(service: Live, key: NewKey) -> IssuedKey:
    return keys.issue(service, key)


@router.get("/v1/keys", openapi_extra=OWNER)
def list_keys(service: Live, paging: Annotated[Paging, Query()]) -> Page[Key]:
    return keys.listed(service, paging)


@router.get("/v1/whoami", openapi_extra=ANY_KEY)
async def whoami(key: Caller) -> Key:
    """The key that this request was made with."""
    return key


@router.delete("/v1/keys/{key_id}", openapi_extra=OWNER)
def revoke_key(service: Live, key_id: Id) -> Key:
    """Revoke a key. Every replica refuses it within two seconds."""
    return keys.revoke(service, key_id)
