"""The hooks. Every Roomtrace process imports this module, so slow imports are deferred to the hook that needs them."""

import json
from typing import TYPE_CHECKING, BinaryIO

import roomtrace

if TYPE_CHECKING:
    from roomtrace.custody import Dossier

MAX_DISTANCE_KM = 500


@roomtrace.hookimpl
def roomtrace_methods() -> list[type[roomtrace.Method]]:
    from roomtrace_example.bands import Bands

    return [Bands]


@roomtrace.hookimpl
def roomtrace_match(finding: roomtrace.Finding) -> list[roomtrace.Candidate]:
    """Remove the hotels that are over `MAX_DISTANCE_KM` from the position in the picture's own metadata."""
    return [hotel for hotel in finding.candidates if hotel.distance_km is None or hotel.distance_km <= MAX_DISTANCE_KM]


@roomtrace.hookimpl
def roomtrace_exporters() -> list[roomtrace.Exporter]:
    return [roomtrace.Exporter(format="geojson", suffix="geojson", write=write_geojson)]


def write_geojson(dossier: Dossier, file: BinaryIO) -> None:
    """Write a GeoJSON point for the first hotel of each picture to `file`."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [hotel.position.longitude, hotel.position.latitude]},
            "properties": {"picture": item.path, "hotel": hotel.hotel_id, "lead": item.lead},
        }
        for item in dossier.report
        for hotel in item.candidates[:1]
        if hotel.position
    ]
    collection = {"type": "FeatureCollection", "notice": dossier.report.head.notice, "features": features}
    file.write(json.dumps(collection).encode())
