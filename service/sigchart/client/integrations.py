"""Client calls."""

from sigchart.client.transport import Transport


class IntegrationCalls(Transport):
    pass
