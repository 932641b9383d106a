"""`evaluate --publication`: the entry to the experiment that a published method was presented with."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Protocol, runtime_checkable

from roomtrace.dataset.directory_scan import scan_gallery
from roomtrace.dataset.layout_detection import Layout
from roomtrace.errors import RoomtraceError
from roomtrace.evaluation.output import create_output_directory
from roomtrace.evaluation.rates import Rate
from roomtrace.evaluation.stages import ProgressFactory, StageRunner, hide_progress
from roomtrace.method_spec import MethodSpec
from roomtrace.plugin_registry import get_methods
from roomtrace.records.base import Count, Record
from roomtrace.records.settings import Options


class ProtocolResult(Record, frozen=True):
    """The accuracy on one set of photographs with one size of palette, over all runs."""

    set: str
    colours: Count
    hotels: Count  # In each run.
    hotel_top_k: dict[int, Rate | None]
    hotels_for_95_recall: Count | None


@runtime_checkable
class PublishedMethod(Protocol):
    """A `Method` that can repeat its publication's experiment."""

    protocol_option_names: ClassVar[tuple[str, ...]]  # The options that the experiment varies itself.

    def run_protocol(
        self, gallery: Path, hotel_ids: Mapping[str, str], output_directory: Path, stages: StageRunner
    ) -> list[ProtocolResult]:
        """Run it on `gallery`, whose photographs' relative paths are the keys of `hotel_ids`."""


def reproduce_publication(
    gallery: Path,
    out: Path,
    *,
    method: str | None = None,
    options: Options | None = None,
    layout: Layout | None = None,
    jobs: int | None = None,
    stages: ProgressFactory = hide_progress,
) -> list[ProtocolResult]:
    """Run the protocol of `method` on `gallery`, and write its tables and plots into the new directory `out`.

    `method` defaults to the first installed one that has a protocol.
    """
    names = [name for name, method_class in get_methods().items() if isinstance(method_class, PublishedMethod)]
    if not names or method not in (None, *names):
        raise RoomtraceError(f"method={method} has no published protocol; expected one of: {', '.join(names)}.")
    instance = MethodSpec.resolve_method(method or names[0], options or {}, None).create_method()
    assert isinstance(instance, PublishedMethod)
    if fixed_names := sorted(set(instance.protocol_option_names) & set(options or ())):
        raise RoomtraceError(f"The protocol tries every value of {fixed_names[0]} itself. Leave it out of --set.")
    hotel_ids = {photograph.path: photograph.hotel for photograph in scan_gallery(gallery, layout).photographs}
    create_output_directory(out, gallery)
    return instance.run_protocol(gallery, hotel_ids, out, StageRunner(jobs, stages))
