"""Chores."""

from sigchart.workflows.service import Service


def close_overdue(service: Service) -> None:
    pass
