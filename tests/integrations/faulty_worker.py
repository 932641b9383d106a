"""The real worker, with a fault injected at a file named `crash-always`, `crash-once`, `hang` or `disk-full`."""

import os
import resource
import signal
import sys
from pathlib import Path

from roomtrace_integrations.worker.server import serve_standard_streams
from roomtrace_integrations.worker.session import JobSession

submit_file = JobSession.submit_file


def submit_with_fault(session, file):
    marker = Path(sys.argv[1])
    if not file.failure:
        if "crash-once" in file.path and not marker.exists():
            marker.touch()
            session.run.wait_until_idle()
            os.kill(os.getpid(), signal.SIGKILL)
        if "disk-full" in file.path:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        if "crash-always" in file.path:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in file.path:
            marker.touch()
            os.kill(os.getpid(), signal.SIGSTOP)
    submit_file(session, file)


if __name__ == "__main__":
    JobSession.submit_file = submit_with_fault
    sys.exit(serve_standard_streams())
