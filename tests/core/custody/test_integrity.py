import subprocess
import sys

from roomtrace import verify
from roomtrace.custody import load_verified_log

APPENDING_SCRIPT = """
import sys
from roomtrace.custody import CustodyLog, Decision, ExportEvent, UserConfig

log = CustodyLog(sys.argv[1])
for index in range(40):
    log.append_entry(Decision(str(index), "open", None), UserConfig())
    log.append_entry(ExportEvent("csv", "report.csv", False, "0" * 64), UserConfig(), {"report.csv": b"%d" % index})
"""


def test_entries_that_another_process_appends_meanwhile_are_not_taken_for_tampering(case):
    with subprocess.Popen([sys.executable, "-c", APPENDING_SCRIPT, case]) as writer:
        while writer.poll() is None:
            load_verified_log(case)
            assert verify(case).faults == []
    assert (writer.returncode, len(load_verified_log(case).entries)) == (0, 81)
