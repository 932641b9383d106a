"""Opens the review page from Autopsy, and tags files as the examiner decides, until the case is closed."""

from __future__ import unicode_literals

import threading
import time

from java.awt import GridBagLayout
from javax.swing import JComboBox, JLabel, JPanel
from org.sleuthkit.autopsy.casemodule import Case
from roomtrace_client import start_daemon_thread
from roomtrace_common import ALL_EXCEPTIONS, list_finished_jobs, log_exception, post_message, start_worker
from roomtrace_panel import add_component, add_note
from roomtrace_tags import sync_tags

SYNC_INTERVAL_SECONDS = 2
HINT = "Finish opens the review page in your browser. Decisions become tags within seconds, while this case is open."

# By report path. Autopsy reloads only roomtrace_autopsy.py and creates new module objects for each wizard, so a
# session that outlives the wizard has to be kept here.
_sessions, _sessions_lock = {}, threading.Lock()


class JobSelectionPanel(JPanel):
    """Lists the finished jobs of the current case, newest first."""

    def __init__(self):
        try:
            self._jobs, note = list_finished_jobs(Case.getCurrentCaseThrows())[::-1], HINT
        except ALL_EXCEPTIONS:
            self._jobs, note = [], log_exception()
        # The report's name comes first: Swing renders a label that starts with <html>, as a source's name may.
        self.job_field = JComboBox(["%s: %s" % (job.directory.getName(), job.source.getName()) for job in self._jobs])
        self.setLayout(GridBagLayout())
        add_component(self, JLabel("Job", labelFor=self.job_field), 0, 0)
        add_component(self, self.job_field, 1, 0, weightx=1)
        add_note(self, note, 1)

    def get_selected_job(self):
        return self._jobs[self.job_field.getSelectedIndex()] if self._jobs else None


def open_review(case, job=None):
    """Open the review page of the FinishedJob `job`, by default the newest. A running server is reused."""
    job = job or list_finished_jobs(case)[-1]
    with _sessions_lock:
        session = _sessions.get(job.directory.getPath())
        if session is None or session.case != case or session.worker.has_exited:
            session = _sessions[job.directory.getPath()] = ReviewSession(case, job)
    session.open_page()


class ReviewSession(object):
    """A worker process that serves one report's review page. It also exits with Autopsy, when its input closes."""

    def __init__(self, case, job):
        self.case, self._job, self.worker = case, job, start_worker(job.directory)
        self._request_lock, self._is_syncing = threading.Lock(), False

    def open_page(self):
        with self._request_lock:
            self.worker.send_request(
                "reviewing",
                type="review",
                report=self._job.directory.getPath(),
                evidence=[self.case.getCaseDirectory()],
                examiner=self.case.getExaminer() or None,
            )
            if not self._is_syncing:
                self._is_syncing = True
                start_daemon_thread(self._sync_until_closed)

    def _sync_until_closed(self):
        custody_hash = None
        try:
            while self._is_case_open():
                with self._request_lock:
                    custody_hash = sync_tags(self.case, self._job, self.worker, custody_hash)["custody_hash"]
                time.sleep(SYNC_INTERVAL_SECONDS)
        except ALL_EXCEPTIONS:
            message = log_exception()
            if self._is_case_open():
                remedy = "Every decision is saved. Open the review again to continue, and to add the missing tags."
                post_message("ERROR", "Roomtrace's review page has stopped", [message, remedy])
        finally:
            self.worker.close()

    def _is_case_open(self):
        try:
            return Case.getCurrentCaseThrows() == self.case
        except ALL_EXCEPTIONS:
            return False
