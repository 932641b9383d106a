import base64
import io
import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
import urllib3
from PIL import Image

from roomtrace import RoomtraceError
from roomtrace.custody import CustodyLog, read_custody_hash
from roomtrace_integrations.review import run_review, start_review
from roomtrace_integrations.review.security_middleware import MAX_BODY_BYTES
from tests.integrations.review.server import ServerProcess

DECISION = {"key": "0", "examiner": "Examiner One", "verdict": "confirmed", "hotel_id": "h04"}
COMPARISON = {"item": 0, "reference": "0" * 64}
PAIR = {"number": 1, "evidence": [0, 0], "reference": [1, 1]}


@pytest.fixture(scope="module")
def served_case(original_case, tmp_path_factory):
    return shutil.copytree(original_case, tmp_path_factory.mktemp("served") / "case")


@pytest.fixture(scope="module")
def server_process(served_case):
    with ServerProcess(served_case) as server:
        yield server


@pytest.fixture
def server(server_process, served_case):
    """No rejected request may add a log entry."""
    custody_hash = read_custody_hash(served_case)
    yield server_process
    assert read_custody_hash(served_case) == custody_hash


def encode_layer(size):
    Image.new("RGBA", size).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@pytest.mark.parametrize("path", ["", "app.js", "api/case", "api/evidence?item=0&revealed=true", "api/mask?item=0"])
def test_nothing_is_served_without_the_whole_secret(server, path):
    secret = server.url.path.strip("/")
    assert server.send_request(f"/{secret}/{path}").status == 200
    for prefix in "/", f"/{secret[:-1]}/", f"/{secret.swapcase()}/", f"/{secret}x/", "/%C3%A9/":
        response = server.send_request(prefix + path)
        assert (response.status, response.json()["error"][:22]) == (403, "Open the whole address")


def test_nothing_is_saved_without_the_secret(server):
    assert server.send_request("/api/decision", "POST", body=json.dumps(DECISION)).status == 403


@pytest.mark.parametrize("host", ["example.test", "example.test:{}", "localhost:{}", "127.0.0.1", ""])
def test_another_host_header_is_refused(server, host):
    response = server.post_route("decision", {"Host": host.format(server.url.port)}, **DECISION)
    assert (response.status, response.json()) == (
        403,
        {"error": "This server answers only to the address that it printed."},
    )


@pytest.mark.parametrize("origin", ["http://example.test", "null", "http://127.0.0.1", "https://127.0.0.1:{}"])
def test_another_origin_header_is_refused(server, origin):
    headers = {"Origin": origin.format(server.url.port)}
    for response in (
        server.post_route("decision", headers, **DECISION),
        server.send_request(server.url.path, headers=headers),
    ):
        assert (response.status, response.json()) == (403, {"error": "This server answers only to its own page."})


def test_server_listens_on_loopback_only(server, need):
    table = Path("/proc/net/tcp")
    need(table.exists(), "Linux's table of sockets")
    listening = [fields[1] for fields in map(str.split, table.read_text().splitlines()) if fields[3] == "0A"]
    port = f":{server.url.port:04X}"
    assert [address for address in listening if address.endswith(port)] == ["0100007F" + port]


@pytest.mark.parametrize("path", ["report.json", "../server.py", "%2e%2e/server.py", "static/app.js", "IMG_0.jpg"])
def test_nothing_is_served_by_its_path(server, path):
    assert server.send_request(server.url.path + path).status == 404


def test_oversized_or_chunked_body_is_refused(server):
    for headers in {"Content-Length": str(MAX_BODY_BYTES + 1)}, {"Transfer-Encoding": "chunked"}:
        response = server.send_request(f"{server.url.path}api/mask", "POST", headers=headers | {"Connection": "close"})
        assert response.status == 413


def test_every_response_is_uncacheable_and_has_a_strict_policy(server):
    responses = (
        server.get_route("evidence", item=0, revealed=True),
        server.get_route("evidence", item=99),
        server.send_request("/"),
    )
    for response in *responses, server.send_request(server.url.path):
        policy = dict(directive.split(" ", 1) for directive in response.headers["Content-Security-Policy"].split("; "))
        assert (policy["default-src"], policy["frame-ancestors"]) == ("'none'", "'none'")
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
        assert (response.headers["Cache-Control"], response.headers["Referrer-Policy"]) == ("no-store", "no-referrer")


@pytest.mark.parametrize(
    ("route", "query", "status", "expected"),
    [
        ("evidence", {"item": "../IMG_0.jpg"}, 400, "Expected `int`"),
        ("evidence", {"item": -1}, 400, ">= 0"),
        ("evidence", {"item": 5}, 404, "Item 5 is not a picture"),
        ("evidence", {"item": 0, "frame": 1}, 404, "no frame 1"),
        ("evidence", {"item": 0, "path": "a.jpg"}, 400, "unknown field"),
        ("reference", {"sha256": "../1/view-1.jpg"}, 400, "matching regex"),
        ("reference", {"sha256": "0" * 64}, 404, "Neither the index nor a visit"),
        ("subject", {"key": "g9"}, 404, "no group, item or segment g9"),
        ("queue", {"lead": "certain"}, 400, "Invalid enum value"),
    ],
)
def test_invalid_query_is_explained(server, route, query, status, expected):
    response = server.get_route(route, **query)
    assert (response.status, expected in response.json()["error"]) == (status, True)


@pytest.mark.parametrize(
    ("route", "body", "status", "expected"),
    [
        ("decision", DECISION | {"examiner": " "}, 400, "$.examiner"),
        ("decision", DECISION | {"note": "x" * 10_001}, 400, "$.note"),
        ("decision", DECISION | {"verdict": "certain"}, 400, "$.verdict"),
        ("decision", DECISION | {"hotel_id": "99"}, 404, "not in that ranking"),
        ("decision", DECISION | {"search": 1}, 404, "not in that ranking"),
        ("note", {"key": "0", "text": " "}, 400, "$.text"),
        ("comparison", COMPARISON | {"pairs": [PAIR, PAIR]}, 400, "repeated number"),
        ("comparison", COMPARISON | {"pairs": [PAIR | {"evidence": [1.5, 0]}]}, 400, "$.pairs[0].evidence"),
        ("comparison", COMPARISON | {"segment": 0}, 404, "no segment 0"),
        ("comparison", COMPARISON, 404, "Neither the index nor a visit"),
        ("redaction", {"item": 0, "png": encode_layer((60, 80))}, 409, "its picture's shape"),
        ("mask", {"item": 0, "png": "AAAA"}, 409, "not a readable PNG"),
        ("mask", {"item": 0, "png": encode_layer((60, 80))}, 409, "its picture's shape"),
        ("search", {"inputs": []}, 400, "$.inputs"),
        ("search", {"inputs": [{"item": 0, "region": {"x": 700, "y": 0, "width": 101, "height": 9}}]}, 409, "beyond"),
        ("search", {"inputs": [{"item": 0}], "narrowing": {"chains": ["Nowhere"]}}, 409, "no chain"),
        ("search", {"inputs": [{"item": 0}], "narrowing": {"near": {"latitude": 0, "longitude": 0}}}, 409, "Widen it"),
    ],
)
def test_invalid_body_is_explained(server, route, body, status, expected):
    response = server.post_route(route, **{"examiner": "Examiner One"} | body)
    assert (response.status, expected in response.json()["error"]) == (status, True)


def test_browser_gets_a_one_time_url_and_ctrl_c_prints_the_custody_hash(case, tmp_path, need):
    need("sh")
    browser, url_file = tmp_path / "browser", tmp_path / "url_file"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{url_file}.new" && mv "{url_file}.new" "{url_file}"\n')
    browser.chmod(0o755)
    with ServerProcess(case, browser=True, env=os.environ | {"BROWSER": str(browser)}) as server:
        for _ in range(600):
            if not url_file.exists():
                time.sleep(0.05)
        one_time_path = url_file.read_text().strip().removeprefix(f"http://{server.url.netloc}")
        assert server.url.path.strip("/") not in one_time_path
        assert server.send_request(one_time_path).headers["Location"] == server.address
        assert server.send_request(one_time_path).status == 403
        assert server.post_route("decision", **DECISION).status == 200
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        assert server.process.stderr.read().endswith(f"{CustodyLog(case).read_entries().latest_hash}\n")


def test_port_in_use_is_named(case):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(RoomtraceError, match="Cannot listen on port"),
    ):
        run_review(case, port=listener.getsockname()[1], no_browser=True)


def test_host_application_starts_the_server_on_a_thread(case, capsys):
    server = start_review(case, examiner="Examiner One")
    try:
        assert urllib3.request("GET", f"{server.url}api/case").json()["examiner"] == "Examiner One"
    finally:
        server.stop_thread()
    assert capsys.readouterr().out == ""
