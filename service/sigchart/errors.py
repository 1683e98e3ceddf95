"""Failures that a user can act on. Each message names its cause and is safe to show."""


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
