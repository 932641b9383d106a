"""Searching the whole gallery again with a picture, a segment or a box, or with several of them together."""

from msgspec.structs import replace

from roomtrace import Analysis, Analyst, Query, RoomtraceError
from roomtrace.custody import LogEntry, Search, SearchInput
from roomtrace_integrations.review.analyst_provider import AnalystProvider
from roomtrace_integrations.review.evidence_store import EvidenceStore
from roomtrace_integrations.review.mask_service import MaskService
from roomtrace_integrations.review.requests import QueryInput, SearchRequest
from roomtrace_integrations.review.review_store import ReviewStore

MIN_CANDIDATES = 10
NOT_A_ROOM_NOTE = "This picture is not taken for a room, so it gives no lead."


class SearchService:
    def __init__(
        self, store: ReviewStore, evidence: EvidenceStore, masks: MaskService, analysts: AnalystProvider, top: int
    ) -> None:
        self._store, self._evidence, self._masks, self._analysts = store, evidence, masks, analysts
        self._top = max(top, MIN_CANDIDATES)

    def run_search(self, request: SearchRequest) -> LogEntry[Search]:
        """Rank the gallery for `request.inputs` and log the result. Raises `RoomtraceError` without an index."""
        if (index := self._analysts.index) is None:
            raise RoomtraceError(self._analysts.cautions[0])
        query = Query(self._top, None, True, request.narrowing)
        with self._analysts.acquire_analyst() as analyst:
            results = [self._analyse_input(analyst, part, query) for part in dict.fromkeys(request.inputs)]
            analyses = [analysis for _, analysis in results]
            ranking = analyst.rank_jointly(analyses, query) if len(analyses) > 1 else analyses[0].finding
        is_set_aside = len(analyses) == 1 and analyses[0].finding.status == "not_a_room"
        search = Search(
            tuple(search_input for search_input, _ in results),
            request.narrowing,
            index.digest,
            ranking.lead,
            ranking.candidates[: self._top],
            ranking.lead_chain,
            NOT_A_ROOM_NOTE if is_set_aside else ranking.lead_note,
        )
        return self._store.append_event(search, request.examiner)

    def _analyse_input(self, analyst: Analyst, query_input: QueryInput, query: Query) -> tuple[SearchInput, Analysis]:
        picture, region = self._evidence.get_picture(query_input), query_input.region
        segment, mask = picture.get_segment(query_input.segment), self._masks.read_search_mask(picture)
        with self._evidence.open_item(picture.item) as content:
            analysis = analyst.analyse_content(
                content,
                replace(query, region=region),
                mask,
                frame_time=picture.time,
                area=segment.area if segment and not region else None,
            )
        finding = analysis.finding
        if not finding.candidates:
            raise RoomtraceError(
                f"{picture.item.path} gave no ranking: {finding.reason or 'too little of it is left'}."
            )
        return SearchInput(picture.sha256, finding.mask_sha256, region, picture.time, query_input.segment), analysis
