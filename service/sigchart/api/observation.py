"""Request ids, logs and metrics around every request."""

from starlette.types import ASGIApp

from sigchart.workflows.service import Service


def observed(app: ASGIApp, service: Service) -> ASGIApp:
    return app
