"""Chores."""

from sigchart.workflows.service import Service


def deliver(service: Service) -> None:
    pass
