"""Turn what libraries raise for bad input into short errors that are safe to show."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from pydantic import ValidationError

from sigchart.errors import InvalidInput, SigchartError, TooLarge, describe_problems

# Compressed data may grow to this many bytes, plus this multiple of its size.
_FREE_INFLATION = 256 << 20
_INFLATION_FACTOR = 200


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Blame the input for whatever a library's parser raises: none keeps to a known set."""
    try:
        yield
    except SigchartError:
        raise
    except ValidationError as error:
        raise InvalidInput(f"{what} is not valid: {describe_problems(error.errors())}") from error
    except Exception as error:
        # An OSError's full text holds the path, which may be a server's.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InvalidInput(f"cannot read {what}: {printable(cause, 160)}") from error


def inflation_limit(file_bytes: int) -> int:
    """How many bytes a file of this size may unpack to."""
    return _FREE_INFLATION + _INFLATION_FACTOR * file_bytes


def require_within(size: int, limit: int) -> None:
    """Refuse data that unpacks to more than `limit` bytes."""
    if size > limit:
        raise TooLarge(f"the data unpacks to {size:,} bytes or more; the limit is {limit:,}")


def printable(text: str, length: int = 60) -> str:
    """The start of a text from outside, without characters that steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in text[:length])


def some(names: Iterable[str], count: int = 12) -> str:
    """The first few names, for a message."""
    first = [printable(name) for name in islice(names, count + 1)]
    return ", ".join(first[:count] + ["..."] * (len(first) > count)) or "nothing"
