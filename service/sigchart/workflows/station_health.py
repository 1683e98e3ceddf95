"""Station health."""

from sigchart.workflows.service import Service


def watch(service: Service) -> None:
    """Start observing this process's fixes."""
