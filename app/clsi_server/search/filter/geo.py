"""Geographic filters. A document's point is its field `_geo`, an object with `lat` and `lng` in degrees."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from clsi.kernels.compiled import kernel
from clsi_server.arrays import Doubles, Ints, Mask, frozen
from clsi_server.budget import spend
from clsi_server.index.columns import Columns

FIELD = "_geo"
PARTS = [f"{FIELD}.lat", f"{FIELD}.lng"]
EARTH_RADIUS = 6_371_000.0  # metres, the mean
MOST_CORNERS = 1000
_ROUNDING = 1e-13  # radians, under a micrometre: a radius of 0 holds its centre


@dataclass(frozen=True)
class Point:
    """A position in degrees. Raises ValueError if it is out of range."""

    latitude: float
    longitude: float

    def __post_init__(self) -> None:
        if abs(self.latitude) > 90:
            raise ValueError(f"the latitude {self.latitude:g} is not between -90 and 90")
        if abs(self.longitude) > 180:
            raise ValueError(f"the longitude {self.longitude:g} is not between -180 and 180")


@dataclass(frozen=True)
class Points:
    """Each row's point; NaN where it has none, or one that is incomplete or out of range."""

    latitudes: Doubles
    longitudes: Doubles
    directions: Doubles  # (rows, 3): unit vectors from the centre of the Earth

    def remoteness(self, rows: Ints, origin: Point) -> Doubles:
        """The squared chord to each row's point, which grows with the great-circle distance and needs no sines."""
        spend(20_000 + 5 * len(rows))
        direction = _directions(np.array([origin.latitude]), np.array([origin.longitude]))
        return _squared_chords(self.directions, frozen(rows), direction[0])


@dataclass(frozen=True)
class Area:
    """A band of latitudes, which is quick to test, and the test for the rows in that band."""

    south: float
    north: float
    covers: Callable[[Points, Ints], Mask]
    scans: int = 1  # what the test costs

    def rows(self, columns: Columns) -> Mask:
        points = points_of(columns)
        spend(3 * columns.size)
        inside: Mask = (points.latitudes >= self.south) & (points.latitudes <= self.north)
        band = np.flatnonzero(inside)
        spend(15 * len(band))
        inside[band] = self.covers(points, band.astype(np.int32))
        return inside


_POINTS: WeakKeyDictionary[Columns, Points] = WeakKeyDictionary()


def points_of(columns: Columns) -> Points:
    """Derived on first use, and kept as long as the columns are."""
    if (points := _POINTS.get(columns)) is None:
        spend(150 * columns.size)
        parts = map(columns.get, PARTS)
        degrees = np.array([np.full(columns.size, np.nan) if part is None else part.sole_numbers() for part in parts])
        degrees[:, ~((np.abs(degrees[0]) <= 90) & (np.abs(degrees[1]) <= 180))] = np.nan
        points = _POINTS[columns] = Points(degrees[0], degrees[1], _directions(*degrees))
    return points


def _circle(numbers: list[float]) -> Area:
    # Meilisearch takes a fourth number, the corners of the polygon that stands in for its circle. Ours is exact.
    if len(numbers) not in (3, 4) or numbers[2] < 0:
        raise ValueError("a circle takes a centre and a radius that is not negative")
    centre, angle = Point(*numbers[:2]), numbers[2] / EARTH_RADIUS + _ROUNDING
    limit = (2 * math.sin(angle / 2)) ** 2 if angle < math.pi else math.inf
    south, north = centre.latitude - math.degrees(angle), centre.latitude + math.degrees(angle)
    return Area(south, north, lambda points, rows: points.remoteness(rows, centre) <= limit)


def _box(numbers: list[float]) -> Area:
    if len(numbers) != 4:
        raise ValueError("a box takes two corners")
    top, bottom = Point(*numbers[:2]), Point(*numbers[2:])
    if top.latitude < bottom.latitude:
        raise ValueError(f"the first corner's latitude {top.latitude:g} is south of the second's")
    east, west = top.longitude, bottom.longitude

    def covers(points: Points, rows: Ints) -> Mask:
        past_west, before_east = points.longitudes[rows] >= west, points.longitudes[rows] <= east
        return past_west & before_east if west <= east else past_west | before_east  # across the 180th meridian

    return Area(bottom.latitude, top.latitude, covers)


def _polygon(numbers: list[float]) -> Area:
    corners = [Point(*numbers[at : at + 2]) for at in range(0, len(numbers), 2)]
    if not 3 <= len(corners) <= MOST_CORNERS:
        raise ValueError(f"a polygon takes 3 to {MOST_CORNERS} corners")

    def covers(points: Points, rows: Ints) -> Mask:
        """Ray casting: a point is inside if a line due east from it crosses an odd number of edges."""
        latitudes, longitudes = points.latitudes[rows], points.longitudes[rows]
        inside = np.zeros(len(rows), np.bool_)
        for a, b in zip(corners, [*corners[1:], corners[0]], strict=True):
            spend(10_000 + 15 * len(rows))
            level = np.flatnonzero((latitudes < a.latitude) != (latitudes < b.latitude))
            along = (latitudes[level] - a.latitude) / (b.latitude - a.latitude)
            inside[level] ^= longitudes[level] < a.longitude + along * (b.longitude - a.longitude)
        return inside

    return Area(min(numbers[::2]), max(numbers[::2]), covers, scans=1 + len(corners) // 50)


AREAS = {"_geoRadius": _circle, "_geoBoundingBox": _box, "_geoPolygon": _polygon}


def _directions(latitudes: Doubles, longitudes: Doubles) -> Doubles:
    up, around = np.radians(latitudes), np.radians(longitudes)
    return np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


@kernel
def _squared_chords(directions: Doubles, rows: Ints, origin: Doubles) -> Doubles:
    squares = np.empty(len(rows))
    for i in range(len(rows)):
        to = directions[np.uint32(rows[i])]
        squares[i] = (to[0] - origin[0]) ** 2 + (to[1] - origin[1]) ** 2 + (to[2] - origin[2]) ** 2
    return squares
