"""Client calls for retention and erasure."""

from sigchart.client.transport import Transport, path
from sigchart.schemas.retention import Erased, Retention


class RetentionCalls(Transport):
    def retention(self, site: str) -> Retention:
        return self._call(Retention, "GET", path("/v1/sites/{}/retention", site))

    def change_retention(self, site: str, **days: float | None) -> Retention:
        """Set `unlabelled_days` or `fixes_days`. None keeps the data for ever."""
        url = path("/v1/sites/{}/retention", site)
        return self._call(Retention, "PATCH", url, body=Retention(**days))

    def erase_device(self, site: str, device: str) -> Erased:
        url = path("/v1/sites/{}/devices/{}", site, device)
        return self._call(Erased, "DELETE", url, timeout=None)
