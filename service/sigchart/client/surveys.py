"""Client calls."""

from sigchart.client.transport import Transport


class SurveyCalls(Transport):
    pass
