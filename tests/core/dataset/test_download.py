import base64
import csv
import io
import os
import tarfile
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from roomtrace import Narrowing, Position, RoomtraceError
from roomtrace.dataset.directory_scan import scan_gallery
from roomtrace.dataset.download import download_gallery
from roomtrace.dataset.hotel_metadata import read_hotels
from roomtrace.dataset.http_client import MAX_CONSECUTIVE_FAILURES, DownloadLimits

LIMITS = DownloadLimits(connection_count=3, timeout_seconds=20, retry_count=2, max_bytes=100_000, backoff_seconds=0.001)


def encode_image(size, image_format="JPEG"):
    Image.new("RGB", size, "teal").save(buffer := io.BytesIO(), image_format)
    return buffer.getvalue()


JPEG = encode_image((64, 48))
BODIES = {"large": encode_image((1280, 960), "PNG"), "page": b"<html>Not found</html>", "huge": bytes(100_001)}


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (behaviour, _, argument) = self.server, self.path[1:].partition("/")
        server.request_counts[self.path[1:]] += 1
        server.last_headers = self.headers
        with suppress(ConnectionError):
            match behaviour:
                case "status":
                    self.send_reply(int(argument))
                case "flaky" if server.request_counts[self.path[1:]] <= int(argument):
                    self.send_reply(503, headers={"Retry-After": "0"})
                case "redirect":
                    self.send_reply(302, headers={"Location": argument})
                case "loop":
                    self.send_reply(302, headers={"Location": "/loop"})
                case "truncated":
                    self.send_reply(200, JPEG[:-50], {"Content-Length": len(JPEG)})
                case "unsized":
                    self.send_reply(200, BODIES["huge"], {})
                case "silent":
                    server.stopped.wait(30)
                case "disconnect":
                    pass
                case "barrier":
                    server.barrier.wait(30)
                    self.send_reply(200, JPEG)
                case _:
                    self.send_reply(200, BODIES.get(behaviour, JPEG))

    def send_reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} if headers is None else headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.request_counts, server.stopped = Counter(), threading.Event()
        server.barrier = threading.Barrier(LIMITS.connection_count)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.stopped.set()
        server.shutdown()


@pytest.fixture
def download_paths(server, tmp_path):
    """Download paths of the server as images 0, 1, ... of one hotel, and return the outcome counts."""

    def run_download(*paths, limits=LIMITS, **options):
        rows = (f"{number},391,{server.url}/{path},traffickcam,2019-12-20\n" for number, path in enumerate(paths))
        (tmp_path / "links.csv").write_text("".join(rows))
        return download_gallery(tmp_path / "links.csv", tmp_path / "gallery", limits, **options).outcomes

    return run_download


@pytest.fixture
def dataset_archive(server, tmp_path):
    """Hotels 1 and 2 are in Chicago and 3 in Paris. 1 and 3 are Hiltons. They and 97 more share a placeholder."""
    links = [f"{hotel},{hotel},{server.url}/ok/{hotel},travel_website,2019-12-20" for hotel in (1, 2, 3)]
    links += [f"p{hotel},{hotel},{server.url}/placeholder,travel_website,2019-12-20" for hotel in range(1, 101)]
    members = {
        "dataset/._train_set.csv": "\0\5\26\7",
        "dataset/test_set.csv": f"9,1,{server.url}/test,traffickcam,2019-12-20",
        "dataset/train_set.csv": "\n".join(links),
        "dataset/chain_info.csv": "chain_id,chain_name\n-1,unknown\n3,Hilton",
        "dataset/hotel_info.csv": (
            "hotel_id,hotel_name,chain_id,latitude,longitude\n1,A,3,41.9,-87.6\n2,B,-1,42,-87.9\n3,C,3,48.9,2.3"
        ),
    }
    with tarfile.open(tmp_path / "dataset.tar.gz", "w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return tmp_path / "dataset.tar.gz"


def read_failures(tmp_path):
    with (tmp_path / "gallery" / "dead-links.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["image_id"]: (row["state"], row["reason"]) for row in csv.DictReader(file)}


def list_pictures(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.jpg"))


def test_the_command_makes_a_gallery_that_can_be_indexed(cli, server, tmp_path):
    (tmp_path / "hotel_info.csv").write_text("hotel_id,hotel_name,chain_id\n391,Ritz,3\n007,Savoy,-1")
    (tmp_path / "links.csv").write_text(
        f"Links;;;\n1;391;{server.url}/ok;traffickcam\n2;007;{server.url}/large;travel_website\n"
        f"3;007;{server.url}/page;x"
    )
    result = cli("gallery", "download", tmp_path / "links.csv", "--out", tmp_path / "gallery")
    assert result.stdout == "Fetched 2, already there 0, dead 1, unavailable for now 0.\n"
    assert "uses the network" in result.stderr and server.last_headers["User-Agent"].startswith("roomtrace/")
    reduced, unchanged = scan_gallery(tmp_path / "gallery").photographs
    assert reduced[:3] == ("-1/007/travel_website/2.jpg", "007", None)
    assert unchanged[:3] == ("3/391/traffickcam/1.jpg", "391", "3")
    assert (tmp_path / "gallery" / unchanged.path).read_bytes() == JPEG
    with Image.open(tmp_path / "gallery" / reduced.path) as image:
        assert (image.format, image.size) == ("JPEG", (640, 480))


def test_the_dataset_archive_gives_one_city_and_its_hotel_list(cli, dataset_archive, tmp_path):
    result = cli("gallery", "download", dataset_archive, "--out", tmp_path / "gallery", "--near", "41.88,-87.63")
    assert list_pictures(tmp_path / "gallery") == ["-1/2/travel_website/2.jpg", "3/1/travel_website/1.jpg"]
    assert "Skipped 2 links to placeholders" in result.stdout
    assert read_hotels(tmp_path / "gallery" / "hotel_info.csv").hotels["1"].chain == "Hilton"


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        (None, ["1", "2", "3"]),
        (Narrowing(chains=("hilton",)), ["1", "3"]),
        (Narrowing(near=Position(41.88, -87.63), within_km=10), ["1"]),
        (Narrowing(chains=("Hilton",), near=Position(48, 2), within_km=200), ["3"]),
    ],
)
def test_only_the_selected_hotels_are_requested(dataset_archive, server, tmp_path, narrowing, expected):
    download_gallery(dataset_archive, tmp_path / "gallery", LIMITS, narrowing=narrowing)
    assert server.request_counts == {f"ok/{hotel}": 1 for hotel in expected}


def test_an_empty_selection_or_a_truncated_archive_is_refused(dataset_archive, tmp_path):
    for narrowing, message in [
        (Narrowing(chains=("Hiltn",)), "has no chain 'hiltn'. Did you mean 'hilton'"),
        (Narrowing(near=Position(0, 0)), "No hotel in .* meets all"),
    ]:
        with pytest.raises(RoomtraceError, match=message):
            download_gallery(dataset_archive, tmp_path / "gallery", LIMITS, narrowing=narrowing)
    data = dataset_archive.read_bytes()
    for damaged in data[: len(data) // 2], b"<html></html>":
        dataset_archive.write_bytes(damaged)
        with pytest.raises(RoomtraceError, match=r"dataset\.tar\.gz is not a complete TAR archive"):
            download_gallery(dataset_archive, tmp_path / "gallery", LIMITS)


def test_failures_are_logged_and_only_transient_ones_are_retried(download_paths, server, tmp_path):
    paths = ["status/404", "page", "huge", "unsized", "loop", "status/500", "truncated", "flaky/2", "redirect//ok"]
    assert download_paths(*paths) == {"dead": 5, "unavailable": 2, "fetched": 2}
    assert read_failures(tmp_path) == {
        "0": ("dead", "HTTP 404"),
        "1": ("dead", "not a picture"),
        "2": ("dead", "larger than 100,000 bytes"),
        "3": ("dead", "larger than 100,000 bytes"),
        "4": ("dead", "too many redirects"),
        "5": ("unavailable", "HTTP 500"),
        "6": ("unavailable", "broken off (ProtocolError)"),
    }
    assert [server.request_counts[path] for path in paths] == [1, 1, 1, 1, 6, 3, 3, 3, 1]
    assert list_pictures(tmp_path) == [f"gallery/-1/391/traffickcam/{number}.jpg" for number in (7, 8)]


def test_a_second_run_requests_only_what_was_unavailable(download_paths, server, tmp_path):
    paths = "ok", "status/404", "flaky/3"
    assert download_paths(*paths) == {"fetched": 1, "dead": 1, "unavailable": 1}
    assert download_paths(*paths) == {"present": 1, "dead": 1, "fetched": 1}
    assert server.request_counts == {"ok": 1, "status/404": 1, "flaky/3": 4}
    assert read_failures(tmp_path) == {"1": ("dead", "HTTP 404")}
    download_paths(*paths, retry_dead=True)
    assert server.request_counts["status/404"] == 2


def test_a_silent_server_times_out(download_paths, tmp_path):
    download_paths("silent", limits=replace(LIMITS, timeout_seconds=0.1, retry_count=0))
    assert read_failures(tmp_path) == {"0": ("unavailable", "no answer (ReadTimeoutError)")}


def test_an_unresponsive_host_gets_no_more_requests(download_paths, server):
    limits = replace(LIMITS, connection_count=1, retry_count=0)
    assert download_paths(*["disconnect"] * 50, limits=limits) == {"unavailable": 50}
    assert server.request_counts["disconnect"] == MAX_CONSECUTIVE_FAILURES


def test_links_are_fetched_concurrently(download_paths):
    assert download_paths(*["barrier"] * LIMITS.connection_count) == {"fetched": LIMITS.connection_count}


def test_a_proxy_login_is_percent_decoded(download_paths, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//LAB%5Cann:p%40ss%3A%C3%A9@"))
    assert download_paths("ok") == {"fetched": 1}
    assert base64.b64decode(server.last_headers["Proxy-Authorization"].split()[1]).decode() == "LAB\\ann:p@ss:é"


def test_a_refused_proxy_login_marks_no_link_as_dead(download_paths, tmp_path):
    with pytest.raises(RoomtraceError, match="proxy refused the login"):
        download_paths("status/407")
    assert read_failures(tmp_path) == {}


def test_no_row_reads_a_file_or_writes_outside_the_gallery(server, tmp_path):
    (local_file := tmp_path / "local.jpeg").write_bytes(JPEG)
    urls = local_file.as_uri(), f"{server.url}/redirect/{local_file.as_uri()}"
    rows = [(number, "391", url, "web") for number, url in enumerate(urls)]
    for name in "..", "../../../../out", str(tmp_path / "out"), r"..\out", "C:out", "NUL", "a.", "=1+1":
        rows += [(name, "391", server.url, "web"), ("a", name, server.url, "web"), ("a", "391", server.url, name)]
    with (tmp_path / "links.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert download_gallery(tmp_path / "links.csv", tmp_path / "gallery", LIMITS).outcomes == {"dead": len(rows)}
    assert (list_pictures(tmp_path), server.request_counts.total()) == ([], 1)
    failures = read_failures(tmp_path)
    assert failures["0"] == failures["1"] == ("dead", "not an http or https link")
    assert failures["'=1+1"] == ("dead", "an id or the source is not a plain file name")


def test_an_error_in_the_list_is_raised_before_any_download(server, tmp_path):
    (tmp_path / "links.csv").write_text(f"1,391,{server.url}\n2,,{server.url}")
    with pytest.raises(RoomtraceError, match="row 2: it has no hotel_id"):
        download_gallery(tmp_path / "links.csv", tmp_path / "gallery", LIMITS)
    assert not server.request_counts
