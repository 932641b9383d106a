"""From one description to candidates with a lead."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from roomtrace.analysis.copy_detection import find_copy_rows, find_identical_reference, find_stock_row
from roomtrace.analysis.lead_classification import RANKING_DEPTH, LeadDecision, classify_lead
from roomtrace.analysis.narrowing import filter_gallery
from roomtrace.index.reader import Index
from roomtrace.method import Match
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import View
from roomtrace.records.base import Area
from roomtrace.records.findings import Candidate, ReferenceMatch
from roomtrace.records.settings import Query
from roomtrace.retrieval.gallery import Gallery

MAX_STOCK_PICTURE_COUNT = 32  # For one query. Each costs another search.
CHAIN_HOTEL_COUNT = 2  # Hotels that keep a stock picture of their own chain: as many as a lead to the chain needs.
REGION_NOTE = "A search by one region is not calibrated, so it gives no lead."


class Ranking(NamedTuple):
    decision: LeadDecision = LeadDecision()
    candidates: tuple[Candidate, ...] = ()
    identical_reference: str | None = None
    notes: tuple[str, ...] = ()


class Ranker:
    """Searches `index`. With `detect_copies` it marks copies of gallery photographs and leaves out stock pictures."""

    def __init__(self, index: Index, detect_copies: bool) -> None:
        self._index, self._detect_copies = index, detect_copies
        self._filter_gallery = lru_cache(4)(filter_gallery)
        self._remove_stock_picture = lru_cache(16)(self._compute_gallery_without)

    def rank_picture(self, gallery: Gallery, view: View, query: Query) -> Ranking:
        method, depth = self._index.method, max(query.top, RANKING_DEPTH)

        def search_gallery(searched: Gallery) -> list[Match]:
            return method.rank(view.description, searched, depth)

        matches, identical_reference = search_gallery(gallery), None
        if self._detect_copies:
            identical_reference = find_identical_reference(self._index, gallery, view, matches)
        matches, notes = self._exclude_stock_pictures(gallery, matches, search_gallery)
        decision = LeadDecision() if view.description.not_a_room else classify_lead(method, gallery, matches)
        if query.narrowing and matches:
            # Removing rivals makes any hotel stand out, so the lead is decided in the whole gallery.
            first_hotel, narrowed = matches[0].hotel, self._filter_gallery(gallery, query.narrowing)
            matches, notes = self._exclude_stock_pictures(narrowed, search_gallery(narrowed), search_gallery)
            if decision.lead != "none" and matches[0].hotel != first_hotel:
                note = f"Without the narrowing, the lead is to hotel {gallery.hotels[first_hotel].id}."
                decision = LeadDecision(note=note, rule="narrowed_out")
        return Ranking(decision, self._build_candidates(matches, view.picture.area), identical_reference, notes)

    def rank_region(self, gallery: Gallery, picture: Picture, area: Area, query: Query) -> Ranking:
        def search_gallery(searched: Gallery) -> list[Match]:
            return self._index.method.search_region(picture, area, searched, max(query.top, RANKING_DEPTH))

        gallery = self._filter_gallery(gallery, query.narrowing) if query.narrowing else gallery
        matches, notes = self._exclude_stock_pictures(gallery, search_gallery(gallery), search_gallery)
        decision = LeadDecision(note=REGION_NOTE, rule="region_query")
        return Ranking(decision, self._build_candidates(matches, picture.area), notes=notes)

    def _exclude_stock_pictures(
        self, gallery: Gallery, matches: list[Match], search_gallery: Callable[[Gallery], list[Match]]
    ) -> tuple[list[Match], tuple[str, ...]]:
        """Search again without each photograph that fills `matches` with its copies. Return the matches and notes."""
        notes: list[str] = []
        while self._detect_copies and len(notes) < MAX_STOCK_PICTURE_COUNT:
            if (row := find_stock_row(self._index, gallery, matches)) is None:
                break
            gallery, note = self._remove_stock_picture(gallery, row)
            if not len(gallery.active_rows):
                break
            matches = search_gallery(gallery)
            notes.append(note)
        return matches, tuple(notes)

    def _compute_gallery_without(self, gallery: Gallery, stock_row: int) -> tuple[Gallery, str]:
        """Return `gallery` without the copies of `stock_row`, and a note for the report."""
        rows = find_copy_rows(self._index, gallery, stock_row)
        hotel_indices = np.unique(gallery.hotel_indices[rows])
        note = (
            f"the gallery photograph {self._index.get_sha256(stock_row)} is filed under {len(hotel_indices):,} hotels"
        )
        chains = {gallery.hotels[hotel_index].chain for hotel_index in hotel_indices.tolist()}
        if len(chains) == 1 and None not in chains:
            rows = rows[~np.isin(gallery.hotel_indices[rows], hotel_indices[:CHAIN_HOTEL_COUNT])]
            note += f" of one chain, and counts for only {CHAIN_HOTEL_COUNT} of them"
        else:
            note += ", and was left out of the ranking"
        is_kept = np.ones_like(gallery.active_mask)
        is_kept[rows] = False
        return gallery.select_rows(is_kept), note

    def _build_candidates(self, matches: Sequence[Match], evidence_area: Area) -> tuple[Candidate, ...]:
        rows = np.array([sighting.row for match in matches for sighting in match.sightings], np.intp)
        hashes_and_areas = iter(self._index.get_hashes_and_areas(rows))
        candidates = []
        for rank, match in enumerate(matches, 1):
            references = tuple(
                ReferenceMatch(sha256, round(sighting.score, 4), sighting.map_regions(evidence_area, area).regions)
                for sighting, (sha256, area) in zip(match.sightings, hashes_and_areas, strict=False)
            )
            hotel = self._index.gallery.hotels[match.hotel]
            candidate = Candidate(
                rank,
                hotel.id,
                round(match.score, 4),
                hotel.name,
                hotel.chain,
                hotel.position,
                parts={name: round(part, 4) for name, part in match.parts.items()},
                references=references,
                details=hotel.details,
                case_link=hotel.case_link,
            )
            candidates.append(candidate)
        return tuple(candidates)
