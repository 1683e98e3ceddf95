"""Client calls."""

from sigchart.client.transport import Transport


class RetentionCalls(Transport):
    pass
