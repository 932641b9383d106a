"""Small figures of exhibits and of gallery photographs."""

from collections.abc import Sequence

from roomtrace import FULL_AREA, Area, Item, ReferenceMatch
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters.document.blocks import Figure, Palette
from roomtrace_plugins.exporters.document.viewport import DEFAULT_ASPECT_RATIO, Viewport, decode_jpeg, encode_jpeg

PREVIEW_SIDE = 480


class FigureBuilder:
    def __init__(self, dossier: Dossier) -> None:
        self._dossier = dossier
        self._previews: dict[tuple[int, int | None], bytes | None] = {}

    def build_exhibit(
        self, item_index: int, item: Item, segment_index: int | None = None, boxes: Sequence[Area] = ()
    ) -> Figure:
        """Return the figure of `item`, or of one of its segments: by default, the strongest."""
        if segment_index is None and item.segments:
            segment_index = item.get_strongest_segment_index()
        segment = None if segment_index is None else item.segments[segment_index]
        viewport = Viewport(segment.area, segment.rotation) if segment else Viewport(FULL_AREA, item.rotation)
        if (key := (item_index, segment_index)) not in self._previews:
            time = item.frames[segment.frame_indices[0]].time if segment and segment.frame_indices else None
            image = self._dossier.render_preview(item, time, PREVIEW_SIDE * (2 if segment else 1))
            self._previews[key] = encode_jpeg(viewport.transform_image(image), PREVIEW_SIDE) if image else None
        return Figure(
            f"Exhibit {item_index + 1}",
            self._previews[key],
            viewport.compute_aspect_ratio(item.width, item.height),
            [viewport.transform_area(box) for box in boxes],
            Palette((segment or item).palette),
            "Preview withheld" if self._dossier.previews else "Picture not reproduced",
        )

    def build_reference(self, match: ReferenceMatch, boxes: Sequence[Area] = ()) -> Figure:
        reference = self._dossier.report.head.references.get(match.sha256)
        viewport = Viewport(FULL_AREA, reference.rotation if reference else 0)
        jpeg, aspect_ratio = self._dossier.read_thumbnail(match.sha256), DEFAULT_ASPECT_RATIO
        if jpeg:
            image = viewport.transform_image(decode_jpeg(jpeg))
            jpeg, aspect_ratio = (
                encode_jpeg(image, PREVIEW_SIDE) if viewport.rotation else jpeg,
                image.width / image.height,
            )
        palette = Palette(reference.palette if reference else ())
        return Figure(
            f"Gallery, {match.sha256[:8]}", jpeg, aspect_ratio, [*map(viewport.transform_area, boxes)], palette
        )
