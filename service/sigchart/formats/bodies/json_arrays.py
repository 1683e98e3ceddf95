"""JSON objects of nested lists, as arrays."""

import codecs
import gc
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from operator import call, iadd
from types import NoneType
from typing import Any

import numpy as np
import orjson

from sigchart.arrays import Array
from sigchart.errors import InvalidInput, TooLarge
from sigchart.formats.bodies.json_block import find_block
from sigchart.formats.refusals import parsing, require_within, some
from sigchart.formats.tables.cells import unix_time
from sigchart.measurements import MAX_NAME_LENGTH

# Each number or list takes some 100 bytes once parsed, however short its text.
MAX_JSON_ITEMS = 4_000_000
MAX_JSON_DEPTH = 4
_TEXT_KEYS = (
    "device",
    "label_source",
    "station_names",
    "station_array",
    "timing",
    "values",
    "domain",
)
_TIME_KEYS = ("timestamp", "label_time")
_NOT_MARKS = bytes(set(range(256)) - set(b",:[{"))

Arrays = dict[str, Array]
# Applies a picklable parser, which holds the GIL for long, to a text.
Runner = Callable[[Callable[[bytes], Arrays], bytes], Arrays]


def json_arrays(body: bytes, keys: Collection[str], max_bytes: int, run: Runner = call) -> Arrays:
    """Parse an object with some of these keys. A null stands for NaN in every value below it."""
    body = body.removeprefix(codecs.BOM_UTF8)
    parse = partial(_nested_lists, keys=keys, max_bytes=max_bytes)
    if block := find_block(body, MAX_JSON_ITEMS):
        # A random number takes the block's place, and so shows whether that is the value of `cir`.
        token = secrets.randbits(52)
        rest = b"%s %d %s" % (body[: block.start], token, body[block.end :])
        with suppress(_NotJson):  # Its place must be given in the whole body.
            arrays = run(partial(parse, other_items=block.items - 1), rest)
            if np.array_equal(arrays.get("cir", ()), token):
                return arrays | {"cir": block.numbers}
    return run(parse, body)


class _NotJson(InvalidInput):
    pass


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """JSON has no cycles, and seeking them among a list for every tap takes 40% of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_cycle_collection()
def _nested_lists(
    body: bytes, keys: Collection[str], max_bytes: int, other_items: int = 0
) -> Arrays:
    if len(body.translate(None, _NOT_MARKS)) + other_items > MAX_JSON_ITEMS:
        raise TooLarge(
            f"a JSON body may hold {MAX_JSON_ITEMS:,} numbers and lists; send application/x-npy"
        )
    try:
        fields = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise _NotJson(
            f"the body is not JSON: {error.msg} at character {error.pos} (for NaN, write null)"
        ) from error
    if not isinstance(fields, dict):
        raise InvalidInput(
            "the body must be a JSON object with `cir` or `path_gain_db` or `range_m`"
        )
    if unknown := [key for key in fields if key not in keys]:
        raise InvalidInput(f"unknown keys {some(unknown, 4)}; expected {some(keys, 24)}")
    arrays = {}
    for key, value in fields.items():
        shape, leaves, kinds = _flattened(key, value, min(max_bytes, 4 * MAX_JSON_ITEMS))
        if value is not None and not (key == "position" and kinds == {NoneType}):
            arrays[key] = _typed(key, leaves, kinds - {NoneType}, max_bytes).reshape(shape)
    return arrays


def _flattened(key: str, value: Any, max_bytes: int) -> tuple[list[int], list[Any], set[type]]:
    """The shape of nested lists, their leaves, and the types of those."""
    shape: list[int] = []
    level = [value]
    while list in (kinds := set(map(type, level))):
        if len(shape) == MAX_JSON_DEPTH:
            raise InvalidInput(f"{key} is nested more than {MAX_JSON_DEPTH} lists deep")
        lists = level if len(kinds) == 1 else [each for each in level if type(each) is list]
        lengths = set(map(len, lists))
        if len(lengths) > 1 or kinds - {list, NoneType}:
            raise InvalidInput(f"{key} is ragged: its lists differ in length on axis {len(shape)}")
        shape.append(lengths.pop())
        require_within(4 * len(level) * shape[-1], max_bytes)
        nulls = [None] * shape[-1]
        level = reduce(iadd, level if lists is level else (each or nulls for each in level), [])
    return shape, level, kinds


def _typed(key: str, leaves: list[Any], kinds: set[type], max_bytes: int) -> Array:
    if key in _TIME_KEYS:
        with parsing(key):
            leaves = [unix_time(each) if type(each) is str else each for each in leaves]
        kinds = kinds - {str}
    if key in _TEXT_KEYS:
        names = [str(each) if type(each) in (str, int) else "" for each in leaves]
        longest = max(map(len, names), default=0)
        if kinds - {str, int} or longest > MAX_NAME_LENGTH:
            raise InvalidInput(f"{key} must hold text of at most {MAX_NAME_LENGTH} characters")
        require_within(4 * longest * len(names), max_bytes)
        return np.array(names, str)
    if key == "label_chosen":
        if kinds - {bool}:
            raise InvalidInput(f"{key} must hold true or false")
        return np.array(leaves, bool)
    if kinds - {int, float}:
        raise InvalidInput(f"{key} must hold numbers or null")
    return np.fromiter(leaves, np.float64, len(leaves))
