"""Client calls."""

from sigchart.client.transport import Transport


class LabelCalls(Transport):
    pass
