"""Client calls for reports from single stations."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from sigchart.client.transport import Transport, path
from sigchart.schemas.reports import Assembly, AssemblyStatus, Receipt


class ReportCalls(Transport):
    def send_reports(self, site: str, reports: Sequence[Mapping[str, Any]]) -> Receipt:
        """Send one batch, each with the fields of a `Report`. `cir` may be a real array."""
        return self._call(
            Receipt,
            "POST",
            path("/v1/sites/{}/reports", site),
            content=orjson.dumps({"reports": reports}, option=orjson.OPT_SERIALIZE_NUMPY),
            headers={"Content-Type": "application/json"},
            repeatable=all(
                each.get("snapshot") is not None or each.get("timestamp") is not None
                for each in reports
            ),
        )

    def assembly(self, site: str) -> AssemblyStatus:
        return self._call(AssemblyStatus, "GET", path("/v1/sites/{}/assembly", site))

    def change_assembly(self, site: str, **settings: Any) -> AssemblyStatus:
        """Set `quorum`, `wait_s`, `window_s` or `remember_s`."""
        url = path("/v1/sites/{}/assembly", site)
        return self._call(AssemblyStatus, "PATCH", url, body=Assembly(**settings))
