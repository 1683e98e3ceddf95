"""Find which of a file's variables or columns holds what."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Generic, TypeVar

from sigchart.errors import InvalidInput
from sigchart.formats.options import ReadOptions, listed
from sigchart.formats.refusals import printable, some

T = TypeVar("T")

LABEL_COLUMNS = ("label_source", "label_accuracy_m", "label_time", "label_round", "label_chosen")
GAIN_WORDS = "path_gain_db path_gain gain_db gains gain rssi rsrp rss rx_power power"

# The names that need no option, as `plain` gives them. The first wins over the others.
_USUAL = {
    "cir": "cir cirs taps h csi cfr",
    "real": "cir_r cir_real cir_re real re",
    "imag": "cir_i cir_imag cir_im imag im",
    "gains": GAIN_WORDS,
    "delay": "first_tap_delay_ns first_tap_delay",
    "position": "position positions pos xy",
    "x": "x pos_x position_x x_pos x_coord posx",
    "y": "y pos_y position_y y_pos y_coord posy",
    "z": "z pos_z position_z z_pos z_coord posz height",
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "time": "timestamp timestamps time_stamp time ts t datetime date_time",
    "device": "device device_id ue ue_id tag tag_id",
    "station": "station station_id station_name anchor anchor_id a_id receiver receiver_id",
    "antenna": "antenna antenna_index antenna_id",
    "snapshot": "snapshot snapshot_id b_id sample sample_id burst_id",
    "name": "name id station station_id station_name anchor anchor_id receiver",
    "weight": "weight weights",
}
# A unit may follow a name, where it is the one expected or one that the reader converts.
_UNITS = {
    **dict.fromkeys(("position", "x", "y", "z"), ("m", "metres", "meters")),
    **dict.fromkeys(("latitude", "longitude"), ("deg",)),
    "gains": ("db", "dbm"),
    "time": ("s", "ms", "us", "ns", "sec", "seconds", "utc"),
}


def plain(name: str) -> str:
    """A name without case, punctuation or the groups around it: `/run/Pos X` is `pos_x`."""
    return re.sub(r"[\W_]+", "_", name.rpartition("/")[2].casefold()).strip("_")


def is_in_db(name: str) -> bool:
    """Whether a name says that its values are in dB."""
    return re.search(r"rss|rsrp|(^|_)dbm?(_|$)", plain(name)) is not None


class Contents(Generic[T]):
    """A file's variables or columns by name, and a record of what each was taken for."""

    def __init__(self, items: Mapping[str, T], options: ReadOptions) -> None:
        self.items = dict(items)
        self.roles: dict[str, str] = {}
        ignored = {name for each in listed(options.ignore) for name in self._matching(each)}
        self.items = {name: item for name, item in items.items() if name not in ignored}

    def find(self, role: str, given: str | None = None, flag: str | None = None) -> str | None:
        """Take the name that an option gives for a role, or else its usual name, if present."""
        found = self.named(given) if given else self.usual(role)
        if len(found) > 1:
            remedy = f"choose with {flag}" if flag else "leave all but one out with --ignore"
            raise InvalidInput(f"{some(found)} could each be the {role}; {remedy}")
        self.take(found, role)
        return found[0] if found else None

    def usual(self, role: str) -> list[str]:
        """The names not yet taken that are usual for a role."""
        words, units = _USUAL.get(role, role).split(), _UNITS.get(role, ())
        spellings = {*words, *(f"{word}_{unit}" for word in words for unit in units)}
        found = [name for name in self.unused() if plain(name) in spellings]
        return [name for name in found if plain(name) == words[0]] or found

    def named(self, option: str) -> list[str]:
        """The names that an option lists or matches. Each of its items must match."""
        found = []
        for pattern in listed(option):
            if not (matches := self._matching(pattern)):
                raise self.unclear(f"nothing is named {printable(pattern)!r}")
            found += matches
        return list(dict.fromkeys(found))

    def take(self, names: list[str], role: str) -> None:
        self.roles.update(dict.fromkeys(names, role))

    def unused(self) -> list[str]:
        return [name for name in self.items if name not in self.roles]

    def unclear(self, problem: str) -> InvalidInput:
        """An error that lists what the file holds."""
        held = (f"{name} {getattr(item, 'shape', '')}".strip() for name, item in self.items.items())
        return InvalidInput(f"{problem}. The file holds: {some(held, 24)}")

    def _matching(self, pattern: str) -> list[str]:
        if pattern in self.items:
            return [pattern]
        glob = pattern.casefold().replace("[", "[[]")
        return [name for name in self.items if fnmatchcase(name.casefold(), glob)]

    def find_position(self, options: ReadOptions) -> dict[str, str]:
        """Take the names of `position`, or `x` and `y`, or `latitude` and `longitude`."""
        given = listed(options.position_from)
        degrees = {"latitude": options.latitude_from, "longitude": options.longitude_from}
        ways: list[dict[str, str | None]]
        if len(given) > 2 or (given and any(degrees.values())):
            raise InvalidInput("give --position-from NAME or X,Y, or else latitude and longitude")
        if given:
            ways = [dict(zip(("x", "y") if given[1:] else ("position",), given, strict=True))]
        elif any(degrees.values()):
            ways = [degrees]
        else:
            ways = [{"x": None, "y": None}, {"position": None}, degrees]
        for way in ways:
            names = {role: self.find(role, name, "--position-from") for role, name in way.items()}
            found = {role: name for role, name in names.items() if name is not None}
            if len(found) == len(way):
                return found
            if found:
                (missing,) = way.keys() - found.keys()
                raise self.unclear(f"{some(found.values())} has no {missing} to go with it")
        # Positions under a name such as `x_mm` must not pass for no positions at all.
        for name in self.unused():
            if re.fullmatch(r"(pos_|position_)?(x|position)_(mm|cm|km|ft|px)", plain(name)):
                raise self.unclear(f"{printable(name)} is not in metres; convert the positions")
        return {}
