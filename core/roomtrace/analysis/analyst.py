"""From one file's bytes to its finding."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from PIL import Image

from roomtrace.analysis import rank_fusion
from roomtrace.analysis.frame_merging import build_frame, merge_frame_findings
from roomtrace.analysis.lead_classification import LeadDecision
from roomtrace.analysis.match_hooks import apply_match_hooks
from roomtrace.analysis.narrowing import filter_gallery
from roomtrace.analysis.rank_fusion import JointRanking, group_duplicates
from roomtrace.analysis.ranking import Ranker, Ranking
from roomtrace.analysis.video_segmentation import RankedFrame, compute_clip_times, split_frames
from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.execution.worker_main import restart_timeout
from roomtrace.index.reader import Index
from roomtrace.method import Codes
from roomtrace.method_spec import MethodSpec
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import ExtractedViews, View, decode_content, decode_frame, extract_views
from roomtrace.preprocessing.redaction import compute_automatic_mask
from roomtrace.records.base import FULL_AREA, Area, Position, validate_record
from roomtrace.records.evidence import Content
from roomtrace.records.findings import Candidate, Finding, Segment, get_lead_strength
from roomtrace.records.settings import Query, Settings, validate_input
from roomtrace.retrieval.gallery import Gallery


class Analysis(NamedTuple):
    finding: Finding  # With 30 candidates or more, for joint rankings.
    codes: Sequence[Codes] = ()  # For grouping: of each picture or frame that shows a room, in the strongest segment.
    suffixes: tuple[str, ...] = ()


class Analyst:
    """Examines single files in this process. `match` creates one in each worker.

    With `check`, the files of the index are verified when it is opened.
    """

    def __init__(self, settings: Settings, check: bool = True) -> None:
        self.settings = settings = validate_input(settings)
        self.index = Index(Path(settings.index), settings.revision, check) if settings.index else None
        self.method_spec = _select_method_spec(settings, self.index)
        self.method = self.index.method if self.index else self.method_spec.create_method()
        self.query = settings.query
        # Version 1 is what `verify --rerun` repeats for a report of that version.
        self._is_version_1 = settings.analysis_version == 1
        self._ranker = Ranker(self.index, detect_copies=not self._is_version_1) if self.index else None
        if self.index and self.query.narrowing:
            filter_gallery(self.index.gallery, self.query.narrowing)  # Raises at once if it is invalid.
        elif not self.index and (self.query.narrowing or self.query.region or settings.together):
            raise RoomtraceError("--region, --together and narrowing search a gallery: give --index too.")

    decode_content = staticmethod(decode_content)

    def examine(self, content: Content, query: Query | None = None, mask: bytes | None = None) -> Finding:
        """Return the finding of a picture or video. `mask` is a PNG. Raise `Unreadable` if it cannot be decoded."""
        query = validate_input(query) if query else self.query
        return self.analyse_content(content, query, mask).finding.limit_candidates(query.top)

    def analyse_content(
        self,
        content: Content,
        query: Query,
        mask: bytes | None,
        rank: bool = True,
        frame_time: float | None = None,
        area: Area | None = None,
    ) -> Analysis:
        """Return the finding and the codes of `content`. With `rank` false, only the codes are reliable."""
        extracted = self.extract_views(content, query, mask, frame_time, area)
        rank = rank or len(extracted.views) > 1  # The ranking decides which segment's codes are returned.
        finding, _ = self.rank_views(extracted, query, self.index.gallery if self.index and rank else None)
        views = () if extracted.region_area else extracted.views
        if views and (segment_index := finding.get_strongest_segment_index()) is not None:
            views = [views[index] for index in sorted(finding.segments[segment_index].frame_indices) or [segment_index]]
        codes = [view.description.codes for view in views if not view.description.not_a_room]
        return Analysis(finding, [item for item in codes if "vector" in item], extracted.decoded.suffixes)

    def extract_views(
        self,
        source: Content | Picture,
        query: Query,
        mask: bytes | None = None,
        frame_time: float | None = None,
        area: Area | None = None,
    ) -> ExtractedViews:
        """Describe `source` as evidence. `frame_time` selects one frame of a video, and `area` one segment."""
        return extract_views(
            self.method,
            source,
            "evidence",
            mask=mask,
            force=query.rank_all,
            region=query.region,
            frame_time=frame_time,
            segment_area=area,
            split=not self._is_version_1,
        )

    def rank_views(
        self, extracted: ExtractedViews, query: Query, gallery: Gallery | None
    ) -> tuple[Finding, LeadDecision]:
        """Rank `extracted` in the index's gallery, a part of it, or none.

        The decision is that of a still picture's strongest segment, or of a video's first frame.
        """
        ranked = [self._rank_view(view, extracted.region_area, query, gallery) for view in extracted.views]
        findings, decisions = zip(*ranked, strict=True)
        if extracted.decoded.pictures[0].time is not None:
            return self._merge_frames(extracted, findings, query, gallery), decisions[0]
        findings = tuple(self._complete_finding(finding, extracted) for finding in findings)
        if not extracted.segment_kind:
            return findings[0], decisions[0]
        segments = [Segment.from_finding(finding, extracted.segment_kind) for finding in findings]
        finding = _attach_segments(findings, segments)
        return finding, decisions[finding.get_strongest_segment_index() or 0]

    def rank_jointly(self, analyses: Sequence[Analysis], query: Query) -> JointRanking:
        """Rank a few pictures of one place together, each analysed with `query`. Near-duplicates count once."""
        views = group_duplicates(self.method, [analysis.codes for analysis in analyses])
        ranking = self.fuse_findings([[analyses[index].finding for index in view] for view in views], query)
        return ranking._replace(candidates=ranking.candidates[: query.top])

    def fuse_findings(
        self, views: Sequence[Sequence[Finding]], query: Query, gallery: Gallery | None = None
    ) -> JointRanking:
        """Return the joint ranking of `views`: each a finding, followed by those of its near-duplicates."""
        return rank_fusion.rank_jointly(views, query, None if self._is_version_1 else self.index, gallery)

    def compute_automatic_mask(self, content: Content, frame_time: float | None = None) -> Image.Image:
        """Return what the method ignores by itself, in white, over a whole picture or the frame at `frame_time`."""
        return compute_automatic_mask(self.method, decode_frame(content, self.method.side, frame_time))

    def _rank_view(
        self, view: View, region_area: Area | None, query: Query, gallery: Gallery | None
    ) -> tuple[Finding, LeadDecision]:
        restart_timeout()  # A long video has hundreds of views.
        (picture, description), ranking = view, Ranking()
        reason = description.not_a_room
        if region_area and gallery and self._ranker:
            ranking = self._ranker.rank_region(gallery, picture, region_area, query)
            # The examiner selected a part of a room, which the room filter need not recognise as one.
            reason = None if ranking.candidates else reason
        elif gallery and self._ranker and description.codes and (query.rank_all or not reason):
            ranking = self._ranker.rank_picture(gallery, view, query)
        picture = picture.crop(region_area) if region_area else picture
        ignored = picture.ignored(64, 64) if description.ignored is None else description.ignored
        finding = Finding(
            status="not_a_room" if reason else "room",
            reason=reason,
            notes=ranking.notes,
            area=None if picture.area == FULL_AREA else picture.area,
            rotation=description.rotation,
            ignored=round(float(ignored.mean()), 3),
            palette=description.palette,
            identical_reference=ranking.identical_reference,
            lead=ranking.decision.lead,
            lead_chain=ranking.decision.chain,
            lead_rule=ranking.decision.rule,
            lead_note=ranking.decision.note,
            candidates=ranking.candidates,
        )
        return finding, ranking.decision

    def _merge_frames(
        self, extracted: ExtractedViews, findings: Sequence[Finding], query: Query, gallery: Gallery | None
    ) -> Finding:
        """A video shows a room if any frame does. The frames of each location are ranked together."""
        frames = []
        for frame_index, ((picture, description), finding) in enumerate(zip(extracted.views, findings, strict=True)):
            time = picture.time or 0.0
            frames.append(
                RankedFrame(frame_index, *(picture.time_range or (time, time)), time, description.codes, finding)
            )
        rooms = [frame for frame in frames if frame.finding.status == "room"]
        clips = [rooms or frames]
        if rooms and not self._is_version_1 and not extracted.region_area:
            clips = split_frames(self.method, rooms, gallery.active_hotel_count if gallery else 0)
        clip_findings, segments = [], []
        for clip, times in zip(clips, compute_clip_times(clips), strict=True):
            views = group_duplicates(self.method, [() if self._is_version_1 else [frame.codes] for frame in clip])
            ranking = self.fuse_findings([[clip[index].finding for index in view] for view in views], query, gallery)
            finding = merge_frame_findings([frame.finding for frame in clip], ranking)
            clip_findings.append(self._complete_finding(finding, extracted))
            best_first = sorted(clip, key=lambda frame: get_lead_strength(frame.finding), reverse=True)
            frame_indices = tuple(frame.frame_index for frame in best_first)
            segments.append(Segment.from_finding(clip_findings[-1], "clip", times, frame_indices))
        finding = _attach_segments(clip_findings, segments) if len(clips) > 1 else clip_findings[0]
        return self._validate_finding(
            replace(finding, frames=tuple(build_frame(frame.time, frame.finding) for frame in frames))
        )

    def _complete_finding(self, finding: Finding, extracted: ExtractedViews) -> Finding:
        """Add the facts of the file to the finding of one picture or segment, and apply the plugins to it."""
        decoded = extracted.decoded
        finding = replace(
            finding,
            format=decoded.format,
            partial=decoded.partial,
            width=decoded.width,
            height=decoded.height,
            metadata=decoded.metadata,
            notes=(*decoded.notes, *finding.notes),
            mask_sha256=extracted.mask_sha256,
            candidates=_add_distances(finding.candidates, decoded.metadata.gps),
        )
        return apply_match_hooks(self._validate_finding(finding))

    def _validate_finding(self, finding: Finding) -> Finding:
        try:
            return validate_record(finding)
        except ValueError as error:
            raise Unreadable(
                f"its decoder or the {self.method_spec.name} method gave a faulty result: {error}"
            ) from None


def _select_method_spec(settings: Settings, index: Index | None) -> MethodSpec:
    if index is None:
        model = Path(settings.model) if settings.model else None
        spec = MethodSpec.resolve_method(settings.method, settings.options, model)
        return spec.select_version_1_files(model) if settings.analysis_version == 1 else spec
    if not index.method_spec.matches_request(settings.method, settings.options):
        raise RoomtraceError(
            f"The index {index.path} was built with the {index.method_spec.name} method and its options, and only that "
            "can search it. Leave out --method and --set, or build another index."
        )
    return index.method_spec


def _attach_segments(findings: Sequence[Finding], segments: Sequence[Segment]) -> Finding:
    """Return the strongest of `findings`, with `segments` and the notes of them all."""
    notes = tuple(dict.fromkeys(note for finding in findings for note in finding.notes))
    return replace(max(findings, key=get_lead_strength), segments=tuple(segments), notes=notes)


def _add_distances(candidates: tuple[Candidate, ...], gps: Position | None) -> tuple[Candidate, ...]:
    return tuple(
        replace(candidate, distance_km=round(gps.compute_distance_km(candidate.position), 2))
        if gps and candidate.position
        else candidate
        for candidate in candidates
    )
