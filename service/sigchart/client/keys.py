"""Client calls for keys."""

from collections.abc import Iterator

from sigchart.client.transport import Transport
from sigchart.schemas.keys import IssuedKey, Key, NewKey, Role


class KeyCalls(Transport):
    def create_key(self, name: str, role: Role, sites: list[str] | None = None) -> IssuedKey:
        """Issue a key. Its `secret` cannot be had again."""
        key = NewKey(name=name, role=role, sites=sites)
        return self._call(IssuedKey, "POST", "/v1/keys", body=key, repeatable=False)

    def api_keys(self) -> Iterator[Key]:
        return self._pages(Key, "/v1/keys")

    def whoami(self) -> Key:
        return self._call(Key, "GET", "/v1/whoami")

    def revoke_key(self, key_id: int) -> Key:
        return self._call(Key, "DELETE", f"/v1/keys/{key_id}")
