"""Routes."""

from sigchart.api import guard

router = guard.router("reports")
