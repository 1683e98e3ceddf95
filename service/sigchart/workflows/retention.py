"""Chores."""

from sigchart.workflows.service import Service


def enforce(service: Service) -> None:
    pass
