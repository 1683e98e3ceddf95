"""Client calls."""

from sigchart.client.transport import Transport


class MapCalls(Transport):
    pass
