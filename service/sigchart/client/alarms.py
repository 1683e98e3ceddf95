"""Client calls for alarms and the health of stations."""

from collections.abc import Iterator

from sigchart.client.transport import Transport, path
from sigchart.schemas.alarms import Alarm, SiteHealth


class AlarmCalls(Transport):
    def station_health(self, site: str) -> SiteHealth:
        return self._call(SiteHealth, "GET", path("/v1/sites/{}/health", site))

    def alarms(self, site: str, *, active: bool | None = None) -> Iterator[Alarm]:
        return self._pages(Alarm, path("/v1/sites/{}/alarms", site), active=active)

    def alarm(self, site: str, alarm_id: str | int) -> Alarm:
        return self._call(Alarm, "GET", path("/v1/sites/{}/alarms/{}", site, alarm_id))

    def acknowledge(self, site: str, alarm_id: str | int) -> Alarm:
        url = path("/v1/sites/{}/alarms/{}/acknowledge", site, alarm_id)
        return self._call(Alarm, "POST", url)
