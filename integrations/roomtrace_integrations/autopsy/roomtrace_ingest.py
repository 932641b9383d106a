"""One ingest job: submits files to the worker, posts their results, and reports a summary."""

from __future__ import unicode_literals

import threading
import time
from collections import Counter

from java.io import File
from java.util import BitSet
from org.sleuthkit.autopsy.casemodule import Case
from roomtrace_blackboard import NOTICE, BlackboardWriter
from roomtrace_client import WorkerError
from roomtrace_common import (
    ALL_EXCEPTIONS,
    MODULE_NAME,
    JavaTransport,
    get_source_directory,
    load_settings,
    log_exception,
    post_message,
)
from roomtrace_files import HEIC_COPY_REASON, CaseFile, find_heic_original, get_exclusion_reason, list_file_ids
from roomtrace_job import Job

MAX_LISTED_FAILURES = 20
PARTIAL_CAUTION = (
    "This report covers only part of %s: Autopsy passed %d of its %d files to Roomtrace, "
    "as it does for a directory, a selection or a file filter."
)
REVIEW_HINT = "To review the leads, choose Generate Report, then Roomtrace Review."


class IngestJob(object):
    """Shared by the job's ingest threads. No method raises: an exception would stop the other modules too.

    The worker starts with the first file, not in `startUp`. When another module fails to start, Autopsy shuts this one
    down before it marks the job as cancelled, and a job that never ran must not leave a report.
    """

    def __init__(self, context, job_settings):
        self.reference_count = 0
        self._context, self._job_settings, self._source = context, job_settings, context.getDataSource()
        self._job, self._has_failed = None, False
        self._start_lock, self._lock = threading.Lock(), threading.Lock()
        self._received_ids, self._exclusion_counts = BitSet(), Counter()
        self._warnings, self._unposted_count = [], 0

    def process_file(self, file):
        if file.isDir() or not self._ensure_started():
            return
        try:
            case_file = self._select_file(file)
        except ALL_EXCEPTIONS:
            log_exception()
            self._count_exclusion("Files whose details the case database did not give (see Autopsy's log)")
            return
        try:
            if case_file:
                self._job.submit_file(case_file)
        except ALL_EXCEPTIONS:
            self._report_failure("Roomtrace stopped, and did not examine all of %s" % self._source.getName())

    def finish(self):
        try:
            if self._job and not self._has_failed:
                self._write_report()
            elif not self._has_failed:
                subject = "Roomtrace received no file of %s, and wrote no report" % self._source.getName()
                cause = "The job was cancelled, another module failed to start, or the file filter matched nothing."
                post_message("WARNING", subject, [cause])
        except ALL_EXCEPTIONS:
            self._report_failure("Roomtrace could not finish its report of %s" % self._source.getName())
        if self._job:
            self._job.close()

    def _ensure_started(self):
        """Start the worker on the first call. Returns False if the job has failed."""
        with self._start_lock:
            if not self._job and not self._has_failed:
                try:
                    self._start_job()
                except ALL_EXCEPTIONS:
                    self._report_failure("Roomtrace is not set up, and will examine nothing")
        return not self._has_failed

    def _start_job(self):
        settings, self._case = load_settings(self._job_settings), Case.getCurrentCaseThrows()
        self._database = self._case.getSleuthkitCase()
        source_directory = get_source_directory(self._case, self._source)
        source_directory.mkdirs()
        report_name = "%s-job-%d" % (time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), self._context.getJobId())
        self._job = Job(
            settings,
            File(source_directory, report_name).getPath(),
            self._source.getName(),
            {"number": self._case.getNumber() or None, "examiner": self._case.getExaminer() or None},
            JavaTransport,
            self._context.fileIngestIsCancelled,
            can_reread=True,
        )
        self._writer = BlackboardWriter(self._database, self._context, self._job.ready, report_name)

    def _select_file(self, file):
        """Return the CaseFile to examine for `file`, or None if it is excluded or was already received."""
        with self._lock:
            if self._received_ids.get(file.getId()):
                return None
            self._received_ids.set(file.getId())
        original = find_heic_original(self._database, file)
        if original:
            # The copy would form a group with its original. A file filter may pass the copy alone.
            self._count_exclusion(HEIC_COPY_REASON)
            try:
                return self._select_file(original)
            finally:
                original.close()
        reason = get_exclusion_reason(file, self._job.matches_signature)
        if reason:
            self._count_exclusion(reason)
            return None
        return CaseFile(self._database, file, self._on_item)

    def _count_exclusion(self, reason):
        with self._lock:
            self._exclusion_counts[reason] += 1

    def _on_item(self, object_id, item):
        if item["status"] == "failed" and len(self._warnings) < MAX_LISTED_FAILURES:
            self._warnings.append("Failed: %s: %s" % (item["path"], item["reason"]))
        self._try_posting(self._writer.post_item, object_id, item)

    def _try_posting(self, post_function, *arguments):
        try:
            post_function(*arguments)
        except ALL_EXCEPTIONS:
            log_exception()
            self._unposted_count += 1

    def _write_report(self):
        source_name, is_cancelled = self._source.getName(), self._context.fileIngestIsCancelled
        file_ids = list_file_ids(self._database, self._source)
        missing_count = sum(1 for file_id in file_ids if not self._received_ids.get(file_id))
        cautions = []
        if missing_count:
            self._exclusion_counts["Files of the data source that Autopsy did not pass to Roomtrace"] = missing_count
        if missing_count and not is_cancelled():
            cautions.append(PARTIAL_CAUTION % (source_name, len(file_ids) - missing_count, len(file_ids)))
        not_searched = ["%s: %d." % pair for pair in sorted(self._exclusion_counts.items())]
        groups, finished = self._job.finish(not_searched, cautions)
        for grouped in groups:
            for file_id in grouped["ids"]:
                self._try_posting(self._writer.post_group_member, int(file_id), grouped["group"])
        scope = "part of " + source_name if missing_count else source_name
        path = File(finished["report"], "report.json").getPath()
        try:
            if not is_cancelled():
                exported = self._job.worker.send_request(
                    "exported", type="export", report=finished["report"], format="html"
                )
                path = exported["path"]
        except WorkerError:
            self._warnings.append("The HTML export failed: %s" % log_exception())
        self._case.addReport(path, MODULE_NAME, "Roomtrace: %s" % scope)
        heading = "Cancelled before the end of " + source_name if is_cancelled() else "Examined " + scope
        self._post_summary(heading, finished, len(groups), is_complete=not (missing_count or is_cancelled()))

    def _post_summary(self, heading, finished, group_count, is_complete):
        summary = finished["summary"]
        statuses, leads = Counter(summary["statuses"]), Counter(summary["leads"])
        subject = "%s: %d files, %d rooms, " % (heading, summary["files"], statuses["room"])
        subject += "%d strong and %d possible leads, " % (leads["strong"], leads["possible"])
        subject += "%d groups, %d failed" % (group_count, statuses["failed"])
        if self._unposted_count:
            self._warnings.append(
                "Results in the report but not in the case (see Autopsy's log): %d." % self._unposted_count
            )
        if self._job.restart_count:
            self._warnings.append("Restarts of the worker: %d." % self._job.restart_count)
        lines, false_leads = [NOTICE], summary["expected_false_leads"]
        if false_leads:
            counts = ["%.1f %s" % (false_leads[lead], lead) for lead in ("strong", "possible") if lead in false_leads]
            lines.append("Were none of these rooms in the gallery, expect %s leads." % " and ".join(counts))
        lines += summary["cautions"] + self._warnings
        lines += ["Not a room: %d. Skipped: %d." % (statuses["not_a_room"], statuses["skipped"])]
        lines += ["Not searched: %s" % sentence for sentence in summary["not_searched"]]
        lines += ["Report: %s" % finished["report"], "Custody hash: %s" % finished["custody_hash"], REVIEW_HINT]
        post_message("INFO" if is_complete and not self._warnings else "WARNING", subject, lines)

    def _report_failure(self, subject):
        """Stop the job because of the exception that is being handled, and post one message for all threads."""
        message = log_exception()
        with self._lock:
            is_reported, self._has_failed = self._has_failed, True
        if not is_reported:
            post_message("ERROR", subject, [message, "Correct that and run the module again: it adds no result twice."])
