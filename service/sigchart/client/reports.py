"""Client calls."""

from sigchart.client.transport import Transport


class ReportCalls(Transport):
    pass
