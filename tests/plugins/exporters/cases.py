"""Reports built from records, so that a test can specify findings that no quick run would produce."""

import hashlib
import io
import zipfile
from datetime import UTC, datetime
from functools import cache

import msgspec
import pypdf
from msgspec.structs import replace
from PIL import Image

import roomtrace as rt
from roomtrace.custody import CustodyLog, Decision, Dossier, Mask, Search, SearchInput, UserConfig, record_run
from roomtrace.custody.evidence_access import EvidenceAccess
from roomtrace.records.findings import Change
from roomtrace.records.provenance import IndexUsed, MethodUsed, Provenance
from roomtrace.report.digest import compute_findings_digest
from roomtrace.report.summary import NOTICE, SummaryBuilder

CASE = rt.Case("27/0113", "Examiner One", "Example Laboratory")
CALIBRATION = rt.Calibration("Forty drawn rooms.", {"Right hotel first": 61.34}, 400, 20, 3.0, 2.0, 0.013, 0.07)
INDEX = IndexUsed("/indexes/hotels", "1" * 64, 40, 160, False)
PALETTE = (rt.Swatch.of(200, 180, 150, 0.6), rt.Swatch.of(90, 20, 30, 0.3), rt.Swatch.of(20, 40, 90, 0.1))
SCRIPTS = (
    *("Гостиница Москва", "Ξενοδοχείο Αθηνά", "北京饭店", "東京ホテル", "서울호텔", "فندق النيل", "מלון דן"),
    *("โรงแรมสยาม", "होटल ताज", "Khách sạn Huế", "🏨"),
)
INJECTION_STRINGS = (
    *("<script>alert(1)</script>", "=cmd|' /C calc'!A0", '"><img src=x onerror=alert(1)>', "]]><b>&amp;"),
    *('#read("/etc/passwd") $x$ *y*', "{{ 7 * 7 }}", "@SUM(1+1)"),
)


def compute_sha256(label):
    return hashlib.sha256(str(label).encode()).hexdigest()


def compute_hashes(label):
    return rt.Hashes(*(hashlib.new(name, str(label).encode()).hexdigest() for name in ("md5", "sha1", "sha256")))


@cache
def encode_jpeg(colour, size=(128, 96)):
    Image.new("RGB", size, colour).save(data := io.BytesIO(), "JPEG")
    return data.getvalue()


def build_ranking(*hotels, names=None):
    """Hotel 7 is `Inn 7`, at 7° N, 7° W."""
    regions = (rt.Region((0.1, 0.2, 0.4, 0.5), (0.5, 0.2, 0.8, 0.6), 0.8),)
    return tuple(
        rt.Candidate(
            rank,
            str(hotel),
            1 - rank / 10,
            (names or {}).get(hotel, f"Inn {hotel}"),
            "Sleepwell",
            rt.Position(hotel % 90, -(hotel % 90)),
            parts={"scene": 0.5, "colour": 0.25},
            references=tuple(rt.ReferenceMatch(compute_sha256((hotel, view)), 0.9, regions) for view in range(3)),
        )
        for rank, hotel in enumerate(hotels, 1)
    )


def build_item(path, status="room", content=None, **fields):
    picture = {"format": "JPEG", "width": 640, "height": 480, "palette": PALETTE} if "room" in status else {}
    occurrence = {"path": path, "source": 0, "size": 1234, "hashes": compute_hashes(content or path)}
    return rt.Item(status=status, **occurrence | picture | fields)


def build_group(group_id, items, lead="none", candidates=(), **fields):
    return rt.Group(
        group_id, tuple(item.hashes.sha256 for item in items), len(items), False, lead, candidates, **fields
    )


def build_segment(area, lead="none", candidates=(), kind="panel", **fields):
    return rt.Segment(kind=kind, area=area, lead=lead, candidates=candidates, palette=PALETTE, **fields)


def build_collage(path="advert.png"):
    """Return an item with three panels: a strong lead to hotel 1, a possible lead to hotel 2, and no lead."""
    segments = (
        build_segment((0, 0, 0.5, 0.5), "strong", build_ranking(1, 9)),
        build_segment((0.5, 0, 1, 0.5), "possible", build_ranking(2, 9), rotation=90),
        build_segment((0, 0.5, 0.5, 1), "none", build_ranking(9, 1)),
    )
    return build_item(path, segments=segments, lead="strong", candidates=segments[0].candidates, area=segments[0].area)


def build_link_ranking():
    """Return a ranking whose only candidate is a room of the earlier case 24/17. Exhibit 34 matches best."""
    link = rt.CaseLink("24/17", "4" * 64, {compute_sha256((1, 1)): 3, compute_sha256((1, 0)): 34})
    fields = {"hotel_id": "24/17/exhibit-3", "name": "Case 24/17, exhibits 3, 34", "chain": None, "position": None}
    return (replace(build_ranking(1)[0], case_link=link, **fields),)


def build_provenance(**fields):
    time = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    versions = {"roomtrace": "0.1.0", "numpy": "2.4.6"}
    command, sources = ("roomtrace", "match"), ("/seized",)
    return replace(
        Provenance(time, time, False, 0, command, sources, rt.Settings(), 2, 60, "Linux", {}, versions), **fields
    )


def write_report(
    directory, items, groups=(), *, index=INDEX, calibration=CALIBRATION, case=CASE, key=None, header=None, **run_fields
):
    """Write a sealed report. `header` overrides fields of the `ReportHeader`, and `run_fields` of its `Provenance`."""
    run, summary_builder = build_provenance(**run_fields), SummaryBuilder()
    for item in items:
        summary_builder.add_item(item)
    rankings = (*items, *groups, *(segment for item in items for segment in item.segments))
    cited = {match.sha256 for ranked in rankings for hotel in ranked.candidates for match in hotel.references}
    has_thumbnails = not (index and index.sensitive)
    head = rt.ReportHeader(
        "2",
        NOTICE,
        case,
        run,
        MethodUsed("drawn", "It compares the lampshades.", {"shades": 3}, {"model": "2" * 64}, calibration),
        index,
        summary_builder.build_summary(run, calibration, index, (), ("Unallocated space of disk.E01.",)),
        compute_findings_digest(items, groups),
        tuple(groups),
        {sha256: rt.Reference(f"hotel/{sha256[:6]}.jpg", PALETTE[::-1], has_thumbnails) for sha256 in cited},
    )
    directory.mkdir(exist_ok=True)
    document = {**msgspec.structs.asdict(head), **(header or {}), "items": items}
    (directory / "report.json").write_bytes(msgspec.json.encode(document))
    with zipfile.ZipFile(directory / "references.zip", "w") as archive:
        for sha256 in cited if has_thumbnails else ():
            archive.writestr(f"{sha256}.jpg", encode_jpeg("teal"))
    record_run(directory, case, key)
    return directory


def append_events(directory, *events, examiner="Examiner Two", files=None):
    log = CustodyLog(directory)
    for event in events:
        log.append_entry(event, UserConfig(rt.Case(examiner=examiner)), files)
    return directory


def run_exporter(directory, format, writer="write", **options):
    """Return the output of an exporter, without adding an entry to the custody log."""
    with rt.Report(directory) as report:
        dossier = Dossier(report, CustodyLog(directory).read_entries(), EvidenceAccess(report), **options)
        getattr(rt.get_exporters()[format], writer)(dossier, output := io.BytesIO())
    return output.getvalue()


def render_red_preview(item, time, side):
    return Image.new("RGB", (48, 64), "red")


def read_pages(pdf):
    return pypdf.PdfReader(io.BytesIO(pdf)).pages


def write_reviewed_report(directory):
    """One of each kind of finding, and a review of them."""
    frames = (rt.Frame(1.5, "room", None, PALETTE, 0, "5"), rt.Frame(75, "not_a_room", "too dark", PALETTE, 0, None))
    disk = rt.ContainerStep("disk.E01", "EWF", 1234, compute_hashes("disk.E01"), {}, "12")
    items = [
        build_item("DCIM/bed.jpg", lead="strong", candidates=build_ranking(1, 2, 3, 4), group="g1"),
        build_item("DCIM/desk.jpg", candidates=build_ranking(2, 1), group="g1"),
        build_item("DCIM/dissent.jpg", lead="possible", candidates=build_ranking(9, 1), group="g1"),
        build_item("chain.jpg", lead="possible", lead_chain="Sleepwell", candidates=build_ranking(3, 4)),
        build_item("walk.mp4", format="MP4", frames=frames, lead="strong", candidates=build_ranking(5, 1)),
        build_item("disk.E01", "skipped", reason="a container: its files are listed"),
        build_item(
            "disk.E01/gone.jpg",
            partial=True,
            containers=(disk,),
            origin=rt.Origin(partition=0, inode=12, deleted=True, reallocated=True),
            metadata=rt.Metadata("Acme", "Cam 2", "2022-02-16T12:55:41+01:00", rt.Position(53.35, -6.26)),
            ignored=0.25,
            area=(0, 0.25, 1, 0.75),
            candidates=build_ranking(6, 7),
            changes=(Change("nearby", ("8",), (), True, ()),),
        ),
        build_item(
            "copy of chain.jpg",
            content="chain.jpg",
            lead="possible",
            lead_chain="Sleepwell",
            candidates=build_ranking(3, 4),
        ),
        build_item("cat.jpg", "not_a_room", reason="it shows no room"),
        build_item("locked.jpg", "failed", reason="permission denied", hashes=None),
    ]
    members = tuple(item.hashes.sha256 for item in items[:3])
    write_report(directory, items, [rt.Group("g1", members, 3, False, "possible", build_ranking(1, 2, 3, 4, 5))])
    log, config, video = CustodyLog(directory), UserConfig(rt.Case(examiner="Examiner Two")), compute_sha256("walk.mp4")
    log.append_entry(Decision(video, "confirmed", build_ranking(5)[0], "Same lamp."), config)
    log.append_entry(Decision(video, "rejected", build_ranking(5)[0], "The window\nis on the other side."), config)
    log.append_entry(Decision("g1", "confirmed", build_ranking(1)[0], "Same crack."), config)
    log.append_entry(Mask(members[0], "3" * 64, 0.4), config)
    probe = SearchInput(members[0], "3" * 64, rt.Box(10, 20, 30, 40))
    log.append_entry(
        Search(
            (probe,), rt.Narrowing(chains=("Sleepwell",)), INDEX.digest, "possible", build_ranking(11, 12), "Sleepwell"
        ),
        config,
    )
    return directory


def write_report_with_names(directory, names):
    """Each name as a file, a hotel, a chain, a camera, a reason and a note; the first two also name the case."""
    items = [
        build_item(
            name,
            lead="strong",
            candidates=tuple(replace(hotel, chain=name) for hotel in build_ranking(number, names={number: name})),
            metadata=rt.Metadata(make=name, gps=rt.Position(1, 2)),
            warnings=(name,),
        )
        for number, name in enumerate(names)
    ]
    items += [build_item(f"broken/{name}.jpg", "failed", reason=name) for name in names]
    case = rt.Case(names[0], names[-1], names[0])
    write_report(directory, items, case=case)
    for name, item in zip(names, items, strict=False):
        CustodyLog(directory).append_entry(
            Decision(item.hashes.sha256, "open", item.candidates[0], name), UserConfig(case)
        )
    return directory
