"""Select hotels by chain, id and distance."""

from collections.abc import Sequence
from difflib import get_close_matches

from roomtrace.errors import RoomtraceError
from roomtrace.records.findings import Hotel
from roomtrace.records.settings import Narrowing


def match_hotels(hotels: Sequence[Hotel], narrowing: Narrowing, source_name: str) -> list[bool]:
    """Return whether each of `hotels` meets every condition of `narrowing`.

    Raises `RoomtraceError`, naming `source_name` as the origin of `hotels`, for a chain or an id that none of them has.
    """
    chains, hotel_ids = {chain.casefold() for chain in narrowing.chains}, set(narrowing.hotels)
    known_chains = {hotel.chain.casefold() for hotel in hotels if hotel.chain}
    known_ids = {hotel.id for hotel in hotels}
    for kind, names, known_names in ("chain", chains, known_chains), ("hotel", hotel_ids, known_ids):
        for name in sorted(names - known_names):
            suggestion = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known_names, 1))
            raise RoomtraceError(f"{source_name} has no {kind} {name!r}.{suggestion}")

    def is_selected(hotel: Hotel) -> bool:
        if (chains and (hotel.chain or "").casefold() not in chains) or (hotel_ids and hotel.id not in hotel_ids):
            return False
        if narrowing.near is None:
            return True
        return hotel.position is not None and narrowing.near.compute_distance_km(hotel.position) <= narrowing.within_km

    return list(map(is_selected, hotels))
