"""The block of numbers under a JSON body's `cir`, read without a Python object for each."""

import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import simdjson

from sigchart.arrays import Array

# The text is parsed in pieces of about this size, which stay in cache and hold the GIL briefly.
PIECE_BYTES = 100_000
_MAX_PIECE_BYTES = 4 << 20
_KEY = re.compile(rb'"cir" ?: ?((?:\[\s{0,99}){2,4})[-\d]')
_KEY_WITHIN_BYTES = 1 << 20
_NOT_MARKS = bytes(set(range(256)) - set(b",[]"))


class Block(NamedTuple):
    numbers: Array  # float64
    start: int  # its place in the body
    end: int
    items: int  # numbers and lists


def find_block(body: bytes, max_items: int) -> Block | None:
    """The first rectangular block of numbers after a key `cir`. The rest of the body is unchecked.

    simdjson flattens the lists, so their brackets and commas are compared with those of a block.
    """
    if not (key := _KEY.search(body, 0, _KEY_WITHIN_BYTES)):
        return None
    start, depth, after = key.start(1), key[1].count(b"["), len(body)
    for mark in b'"}':
        after = found if (found := body.find(mark, start, after)) > 0 else after
    end = body.rfind(b"]", start, after) + 1
    parser, shape, row, parts, items = simdjson.Parser(), list[int](), b"", [], 1
    try:
        for piece in _pieces(body, start, end, depth):
            rows: Any = parser.parse(piece)
            shape = shape or _shape(rows[0], depth - 1)
            row, count = row or _marks(shape, len(piece)), len(rows)
            parts.append(np.frombuffer(rows.as_buffer(of_type="d")).reshape(count, *shape))
            del rows  # The parser is free again only once its last result has gone.
            marks = piece.translate(None, _NOT_MARKS)
            items += count * (len(row) - row.count(b"]") + 1)
            if not count or items > max_items or marks != b"[%s]" % b",".join([row] * count):
                return None
        return Block(np.concatenate(parts), start, end, items)
    except (ValueError, TypeError, LookupError, RuntimeError):
        return None


def _pieces(body: bytes, start: int, end: int, depth: int) -> Iterator[bytes]:
    """The outermost list, as several lists."""
    between, at, text = b"]" * (depth - 1) + b",", start + 1, memoryview(body)
    while at < end:
        found = body.find(between, at + PIECE_BYTES, min(at + _MAX_PIECE_BYTES, end))
        cut = end - 1 if found < 0 else found + depth - 1
        if cut - at > _MAX_PIECE_BYTES:
            raise ValueError("the list cannot be cut")
        yield b"".join([b"[", text[at:cut], b"]"])
        at = cut + 1
        if at < end:
            time.sleep(0)  # Other requests get the GIL now, and not a switch interval later.


def _shape(nested: Any, depth: int) -> list[int]:
    return [len(nested), *_shape(nested[0], depth - 1)] if depth else []


def _marks(shape: list[int], most: int) -> bytes:
    """The brackets and commas of a block."""
    marks = b""
    for length in reversed(shape):
        if length * len(marks) > most:
            raise ValueError("the lists are ragged")
        marks = b"[%s]" % b",".join([marks] * length)
    return marks
