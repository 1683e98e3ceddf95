"""Client calls."""

from sigchart.client.transport import Transport


class AlarmCalls(Transport):
    pass
