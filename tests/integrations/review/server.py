"""The real `roomtrace review` in a subprocess, with an HTTP client for it."""

import json
import subprocess
import sys
from urllib.parse import urlencode, urlsplit

import urllib3


class ServerProcess:
    def __init__(self, *arguments, browser=False, **options):
        command = [sys.executable, "-m", "roomtrace", "review", *map(str, arguments), *["--no-browser"] * (not browser)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen(command, **pipes, **options)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.communicate()[1]
        self.url = urlsplit(self.address)
        self._connection = urllib3.HTTPConnectionPool(self.url.hostname, self.url.port, retries=False)

    def send_request(self, path, method="GET", **options):
        """`path` is sent without normalisation."""
        return self._connection.urlopen(method, path, redirect=False, **options)

    def get_route(self, route, /, **query):
        return self.send_request(f"{self.url.path}api/{route}?{urlencode(query)}")

    def post_route(self, route, /, headers=None, **body):
        return self.send_request(f"{self.url.path}api/{route}", "POST", body=json.dumps(body), headers=headers)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """Kill the process: everything that it reported as saved must survive that."""
        self._connection.close()
        self.process.kill()
        stderr = self.process.communicate()[1]
        assert "Traceback" not in stderr, stderr
