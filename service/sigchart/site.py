"""A site: one floor, its stations, and how their values are to be read."""

from collections import Counter
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from sigchart.arrays import Array

MAX_STATIONS = 512
MAX_TAPS = 8192
MAX_COORDINATE_M = 1e8

Timing = Literal["toa", "tdoa"]
Values = Literal["complex", "magnitude", "power", "db"]
Domain = Literal["taps", "frequency", "sparse"]

Name = Annotated[str, Field(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f\x7f]+$")]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Point = tuple[Coordinate, Coordinate]


def _simple(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    if not shapely.Polygon(corners).is_valid:
        raise ValueError("the corners must enclose an area without crossing edges")
    return corners


Polygon = Annotated[
    tuple[Point, ...], Field(min_length=3, max_length=1000), AfterValidator(_simple)
]


class Frozen(BaseModel):
    """An immutable record that refuses unknown fields, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Station(Frozen):
    """One receiving link. A station with several antennas is several of these."""

    name: Name
    position_m: Point | tuple[Coordinate, Coordinate, Coordinate] | None = None
    retired: bool = False


class Origin(Frozen):
    """Where the site's (0, 0) lies on WGS84, and where its y axis points."""

    latitude_deg: float = Field(ge=-90, le=90)
    longitude_deg: float = Field(ge=-180, le=180)
    heading_deg: float = Field(0, ge=0, lt=360, description="Of the y axis, clockwise from north.")


class Zone(Frozen):
    """A named area whose entries and exits are events."""

    name: Name
    outline: Polygon


class Site(Frozen):
    """One floor. It holds CIRs if `taps` is set, and path gains alone otherwise."""

    stations: tuple[Station, ...] = Field(min_length=1, max_length=MAX_STATIONS)
    taps: int | None = Field(None, ge=2, le=MAX_TAPS)
    tap_spacing_ns: float | None = Field(None, ge=1e-3, le=1e6)
    tap_times_ns: tuple[Coordinate, ...] | None = Field(
        None, max_length=MAX_TAPS, description="Each tap's delay, where they are uneven."
    )
    timing: Timing = Field(
        "toa",
        description="`toa`: delay 0 is the transmit time. `tdoa`: stations share a clock "
        "whose offset from the device's is unknown.",
    )
    values: Values = Field("complex", description="What the numbers that stations send are.")
    domain: Domain = Field("taps", description="What the last axis that stations send is.")
    outline: Polygon | None = None
    obstacles: tuple[Polygon, ...] = Field((), max_length=2000)
    zones: tuple[Zone, ...] = Field((), max_length=200)
    origin: Origin | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, named in (("station", self.stations), ("zone", self.zones)):
            for name, count in Counter(each.name for each in named).items():
                if count > 1:
                    raise ValueError(f"{kind} {name!r} is listed {count} times")
        if not self.station_names:
            raise ValueError("every station is retired")
        times = self.tap_times_ns
        if times is not None and (
            len(times) != self.taps or any(a >= b for a, b in pairwise(times))
        ):
            raise ValueError("tap_times_ns must hold one rising value for each of `taps`")
        return self

    @property
    def station_names(self) -> tuple[str, ...]:
        """The stations in service, in the order of a tensor's station axis."""
        return tuple(station.name for station in self.stations if not station.retired)

    def station_positions_m(self) -> Array:
        """(station, 3) for the stations in service; NaN where a coordinate is unknown."""
        known = [station.position_m or () for station in self.stations if not station.retired]
        return np.array([(*each, np.nan, np.nan, np.nan)[:3] for each in known])

    def tap_delays_ns(self) -> Array | None:
        """(tap,) each tap's delay after tap 0, or None if the site does not say."""
        if self.tap_times_ns is not None:
            return np.array(self.tap_times_ns) - self.tap_times_ns[0]
        if self.taps is None or self.tap_spacing_ns is None:
            return None
        return np.arange(self.taps) * self.tap_spacing_ns
