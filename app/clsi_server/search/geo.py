"""Places. A document's point is its field `_geo`, an object with `lat` and `lng` in degrees."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clsi_server.arrays import Ints, Mask
from clsi_server.index.columns import Columns

FIELD = "_geo"
EARTH_RADIUS = 6_371_000.0  # metres, the mean
MOST_CORNERS = 1000

Degrees = NDArray[np.float64]


@dataclass(frozen=True)
class Point:
    """Like the areas below, it raises a ValueError that says what is wrong with its numbers."""

    latitude: float
    longitude: float

    def __post_init__(self) -> None:
        if abs(self.latitude) > 90:
            raise ValueError(f"the latitude {self.latitude:g} is not between -90 and 90")
        if abs(self.longitude) > 180:
            raise ValueError(f"the longitude {self.longitude:g} is not between -180 and 180")

    def metres_to(self, latitudes: Degrees, longitudes: Degrees) -> NDArray[np.float64]:
        """Along great circles, by the haversine formula."""
        across = np.cos(np.radians(latitudes)) * math.cos(math.radians(self.latitude))
        haversine = _haversine(latitudes - self.latitude) + across * _haversine(longitudes - self.longitude)
        metres: NDArray[np.float64] = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(haversine.clip(0, 1)))
        return metres


@dataclass(frozen=True)
class Area:
    """A band of latitudes, which is quick to test, and the test for the points in that band."""

    south: float
    north: float
    covers: Callable[[Degrees, Degrees], Mask]
    scans: int = 1  # what the test costs

    def rows(self, columns: Columns) -> Mask:
        latitudes, longitudes = _points(columns)
        inside: Mask = (latitudes >= self.south) & (latitudes <= self.north)
        band = np.flatnonzero(inside)
        inside[band] = self.covers(*_on_earth(latitudes[band], longitudes[band]))
        return inside


def distances(columns: Columns, rows: Ints, origin: Point) -> NDArray[np.float64]:
    """In metres; NaN for a row with no point."""
    latitudes, longitudes = _points(columns)
    return origin.metres_to(*_on_earth(latitudes[rows], longitudes[rows]))


def _circle(numbers: list[float]) -> Area:
    # Meilisearch takes a fourth number, the corners of the polygon that stands in for its circle. Ours is exact.
    if len(numbers) not in (3, 4) or numbers[2] < 0:
        raise ValueError("a circle takes a centre and a radius that is not negative")
    centre, metres = Point(*numbers[:2]), numbers[2]
    reach = math.degrees(metres / EARTH_RADIUS) + 1e-9
    return Area(centre.latitude - reach, centre.latitude + reach, lambda *points: centre.metres_to(*points) <= metres)


def _box(numbers: list[float]) -> Area:
    if len(numbers) != 4:
        raise ValueError("a box takes two corners")
    top, bottom = Point(*numbers[:2]), Point(*numbers[2:])
    if top.latitude < bottom.latitude:
        raise ValueError(f"the first corner's latitude {top.latitude:g} is south of the second's")
    east, west = top.longitude, bottom.longitude
    both_or_either = np.logical_and if west <= east else np.logical_or  # the latter across the 180th meridian
    return Area(bottom.latitude, top.latitude, lambda _, lng: both_or_either(lng >= west, lng <= east))


def _polygon(numbers: list[float]) -> Area:
    corners = [Point(*numbers[at : at + 2]) for at in range(0, len(numbers), 2)]
    if not 3 <= len(corners) <= MOST_CORNERS:
        raise ValueError(f"a polygon takes 3 to {MOST_CORNERS} corners")

    def covers(latitudes: Degrees, longitudes: Degrees) -> Mask:
        """A line due east from inside crosses an odd number of edges."""
        inside = np.zeros(len(latitudes), np.bool_)
        for a, b in zip(corners, [*corners[1:], corners[0]], strict=True):
            level = np.flatnonzero((latitudes < a.latitude) != (latitudes < b.latitude))
            along = (latitudes[level] - a.latitude) / (b.latitude - a.latitude)
            inside[level] ^= longitudes[level] < a.longitude + along * (b.longitude - a.longitude)
        return inside

    return Area(min(numbers[::2]), max(numbers[::2]), covers, scans=1 + len(corners) // 50)


AREAS = {"_geoRadius": _circle, "_geoBoundingBox": _box, "_geoPolygon": _polygon}


def _points(columns: Columns) -> tuple[Degrees, Degrees]:
    latitudes, longitudes = columns.get(f"{FIELD}.lat"), columns.get(f"{FIELD}.lng")
    if latitudes is None or longitudes is None:
        nowhere = np.full(columns.size, np.nan)
        return nowhere, nowhere
    return latitudes.coordinates, longitudes.coordinates


def _on_earth(latitudes: Degrees, longitudes: Degrees) -> tuple[Degrees, Degrees]:
    """With NaN for a point that is incomplete or out of range."""
    valid = (np.abs(latitudes) <= 90) & (np.abs(longitudes) <= 180)
    return np.where(valid, latitudes, np.nan), np.where(valid, longitudes, np.nan)


def _haversine(degrees: Degrees) -> Degrees:
    return np.square(np.sin(degrees * (math.pi / 360)))
