"""Logging for the service's processes."""

import logging


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING)
