"""Client calls."""

from sigchart.client.transport import Transport


class WebhookCalls(Transport):
    pass
