"""Chores."""

from sigchart.workflows.service import Service


def review(service: Service) -> None:
    pass
