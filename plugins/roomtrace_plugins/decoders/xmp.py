"""Camera, capture time and position from an XMP packet (ISO 16684-1), for the fields that EXIF leaves empty."""

import re
from xml.etree import ElementTree

from roomtrace import Metadata, Position
from roomtrace_plugins.decoders.exif import Tags, build_metadata, build_position, is_position_void, parse_timestamp

EXIF = "{http://ns.adobe.com/exif/1.0/}"
TIFF = "{http://ns.adobe.com/tiff/1.0/}"
PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
MAX_PACKET_BYTES = 1 << 22
MAX_VALUE_CHARACTERS = 256
RELEVANT_PROPERTY = re.compile(rb":(?:GPSLatitude|DateTimeOriginal|DateCreated|Make|Model)\b")
RDF_ELEMENT = re.compile(rb"<(x:x[am]pmeta|rdf:RDF)\b.*</\1>", re.DOTALL)  # Also drops any document type.
# "degrees,minutes,seconds" or "degrees,minutes.fraction", then the hemisphere. Some writers give signed degrees.
COORDINATE = re.compile(r"([+-]?\d+(?:\.\d+)?)(?:,(\d+(?:\.\d+)?))?(?:,(\d+(?:\.\d+)?))?\s*([A-Z]?)", re.ASCII)
TIMESTAMP = re.compile(r"(.{10}[T ]\d\d:\d\d)(:\d\d)?(?:\.\d+)?(.*)")


def merge_xmp(tags: Tags, packet: object) -> Metadata:
    """Return the metadata of the EXIF `tags`, with its empty fields filled from `packet` if that is valid."""
    metadata = build_metadata(tags)
    if not isinstance(packet, bytes) or len(packet) > MAX_PACKET_BYTES or not RELEVANT_PROPERTY.search(packet):
        return metadata
    properties = _parse_properties(packet)
    return Metadata(
        metadata.make or properties.get(f"{TIFF}Make"),
        metadata.model or properties.get(f"{TIFF}Model"),
        metadata.captured
        or _parse_timestamp(properties.get(f"{EXIF}DateTimeOriginal", ""))
        # The Metadata Working Group maps photoshop:DateCreated to EXIF's DateTimeOriginal.
        or _parse_timestamp(properties.get(f"{PHOTOSHOP}DateCreated", "")),
        None if is_position_void(tags) else metadata.gps or _parse_position(properties),
    )


def _parse_timestamp(text: str) -> str | None:
    match = TIMESTAMP.fullmatch(text)
    return parse_timestamp(match[1] + (match[2] or ":00"), match[3]) if match else None


def _parse_properties(packet: bytes) -> dict[str, str]:
    """Return the top-level properties. Nested ones describe other things, such as the place that a caption names."""
    try:
        root = ElementTree.fromstring(match[0] if (match := RDF_ELEMENT.search(packet)) else b"")
    except ElementTree.ParseError:
        return {}
    properties: dict[str, str] = {}
    for description in root.iterfind(f"{RDF}Description" if root.tag == f"{RDF}RDF" else f"*/{RDF}Description"):
        properties |= description.attrib | {element.tag: element.text or "" for element in description}
    return {name: value.strip()[:MAX_VALUE_CHARACTERS] for name, value in properties.items() if value.strip()}


def _parse_position(properties: dict[str, str]) -> Position | None:
    latitude = _parse_degrees(properties.get(f"{EXIF}GPSLatitude", ""), N=1, S=-1)
    longitude = _parse_degrees(properties.get(f"{EXIF}GPSLongitude", ""), E=1, W=-1)
    if latitude is None or longitude is None or properties.get(f"{EXIF}GPSStatus") == "V":
        return None
    return build_position(latitude, longitude)


def _parse_degrees(text: str, **signs: int) -> float | None:
    if not (match := COORDINATE.fullmatch(text.upper())):
        return None
    degrees, minutes, seconds, hemisphere = match.groups()
    if hemisphere in signs:
        return signs[hemisphere] * (abs(float(degrees)) + float(minutes or 0) / 60 + float(seconds or 0) / 3600)
    return float(degrees) if degrees[0] in "+-" and not (minutes or hemisphere) else None
