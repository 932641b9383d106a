"""The base class of records, and the value types that records share."""

import math
import os
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
Sha256 = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]

Area = tuple[Fraction, Fraction, Fraction, Fraction]
"""A rectangle as (left, top, right, bottom), in fractions of a picture's width and height."""
FULL_AREA: Area = (0.0, 0.0, 1.0, 1.0)

EARTH_RADIUS_KM = 6371.0088
ESCAPED_CHARACTER_PATTERN = re.compile(r"[\ud800-\udfff]|\\(?=u(?:d[89a-f][0-9a-f]{2}|005c))")
ESCAPE_SEQUENCE_PATTERN = re.compile(r"\\u(d[89a-f][0-9a-f]{2}|005c)")


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    pass


def validate_record[RecordType: Record](record: RecordType) -> RecordType:
    """Return `record` after a JSON round trip, or raise `ValueError`. Constructing a record validates nothing."""
    try:
        return msgspec.json.decode(msgspec.json.encode(record, enc_hook=_convert_to_builtin), type=type(record))
    except (TypeError, msgspec.MsgspecError) as error:
        raise ValueError(error) from None


def _convert_to_builtin(value: Any) -> object:
    if hasattr(value, "tolist"):  # NumPy scalars and arrays.
        return value.tolist()
    return os.fspath(value)


class Box(Record, frozen=True):
    """A rectangle in pixels of the upright picture at full size."""

    x: Count
    y: Count
    width: Annotated[int, Meta(gt=0)]
    height: Annotated[int, Meta(gt=0)]


class Position(Record, frozen=True):
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]

    def compute_distance_km(self, other: Position) -> float:
        """Return the great-circle distance to `other`, by the haversine formula."""
        latitude, other_latitude = math.radians(self.latitude), math.radians(other.latitude)
        longitude_difference = math.radians(other.longitude - self.longitude)
        haversine = (
            math.sin((other_latitude - latitude) / 2) ** 2
            + math.cos(latitude) * math.cos(other_latitude) * math.sin(longitude_difference / 2) ** 2
        )
        return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(haversine, 1)))


def compose_areas(outer: Area, inner: Area) -> Area:
    """Convert `inner` from fractions of `outer` to fractions of the picture that contains `outer`."""
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    return (
        round(left + inner[0] * width, 4),
        round(top + inner[1] * height, 4),
        round(left + inner[2] * width, 4),
        round(top + inner[3] * height, 4),
    )


def escape_surrogates(name: str) -> str:
    r"""Make `name` valid Unicode without loss: a lone surrogate, Python's form of an undecodable byte, is `\udcXX`."""
    return ESCAPED_CHARACTER_PATTERN.sub(lambda match: f"\\u{ord(match[0]):04x}", name)


def unescape_surrogates(name: str) -> str:
    """Invert `escape_surrogates`."""
    return ESCAPE_SEQUENCE_PATTERN.sub(lambda match: chr(int(match[1], 16)), name)
