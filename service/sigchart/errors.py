"""Failures that a user can act on. Each message names its cause and is safe to show."""

from collections.abc import Mapping, Sequence
from typing import Any


class SigchartError(Exception):
    """Base of every error whose message is meant for users."""


class InvalidInput(SigchartError):
    """The data or an option is wrong."""


class TooLarge(InvalidInput):
    """The input is past a documented limit."""


class UnsupportedMedia(InvalidInput):
    """The body's encoding is not one that is read here."""


class NotFound(SigchartError):
    """The named thing does not exist."""


class Conflict(SigchartError):
    """The request is valid, but the present state does not allow it."""


class Unauthorized(SigchartError):
    """The key is missing, unknown or revoked."""


class Forbidden(SigchartError):
    """The key's role or sites do not cover the request."""


class Unavailable(SigchartError):
    """The service cannot do this now. Trying again later is safe."""


class Cancelled(SigchartError):
    """The user stopped the work."""


# The API answers with these, and the client turns them back.
HTTP_STATUS: dict[type[SigchartError], int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    UnsupportedMedia: 415,
    InvalidInput: 422,
    Unavailable: 503,
}


def describe_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """Put pydantic's findings in one short line, without echoing the input."""
    lines = [
        f"{'.'.join(str(part)[:40] for part in each['loc'])}: {each['msg'][:200]}".lstrip(
            ": "
        ).replace("Value error, ", "")
        for each in problems[:3]
    ]
    return "; ".join(lines) + (f"; and {len(problems) - 3} more" if len(problems) > 3 else "")
