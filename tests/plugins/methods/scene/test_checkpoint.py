import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from roomtrace_plugins.methods.scene.checkpoint import HUB_FILENAME, REPOSITORY, REVISION


def test_a_very_long_timeout_still_reaches_the_hub_and_a_missing_model_gets_a_remedy(cli, tmp_path):
    requested_paths = []

    class MissingFileHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requested_paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), MissingFileHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": str(10**8),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        process = cli("model", "fetch", env=environment, status=2)
        server.shutdown()
    assert f"/{REPOSITORY}/resolve/{REVISION}/{HUB_FILENAME}" in requested_paths
    assert "name that with --model" in " ".join(process.stderr.split())
