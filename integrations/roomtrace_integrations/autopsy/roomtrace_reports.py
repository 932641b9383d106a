"""Generate Report: exports each finished job of the selected data sources, and copies it into Autopsy's report."""

from __future__ import unicode_literals

from java.io import File
from java.nio.file import Files, StandardCopyOption
from org.sleuthkit.autopsy.report import ReportProgressPanel
from roomtrace_common import ALL_EXCEPTIONS, MODULE_NAME, list_finished_jobs, log_exception, start_worker
from roomtrace_tags import sync_tags

REPORT_DIRECTORY_NAME = "Roomtrace"
# The title, the format and `confirmed_only` of each export.
EXPORTS = [(format.upper(), format, False) for format in ("html", "pdf", "csv", "kml", "case")]
CONFIRMED_EXPORT = ("confirmed findings PDF", "pdf", True)


def export_reports(case, report_settings, progress):
    """Export and register the reports that `report_settings` selects. Returns the error messages."""
    jobs = list_finished_jobs(case, report_settings.getSelectedDataSources())
    progress.setIndeterminate(False)
    progress.setMaximumProgress(len(jobs))
    output_directory, messages = File(report_settings.getReportDirectoryPath(), REPORT_DIRECTORY_NAME), []
    for job in jobs:
        filenames = JobExporter(case, job, progress, messages).export_all()
        if _is_cancelled(progress):
            break
        # The whole directory is copied, so that the recipient can verify the exports against the custody log.
        copy = File(output_directory, "%s-%s" % (job.directory.getParentFile().getName(), job.directory.getName()))
        _copy_tree(job.directory, copy)
        for title, filename in filenames:
            name = "Roomtrace %s: %s" % (title, job.source.getName())
            case.addReport(File(copy, filename).getPath(), MODULE_NAME, name)
        progress.increment()
    return messages


class JobExporter(object):
    """Tags the decisions of one FinishedJob and exports it. A failed step adds to `messages`, and the rest go on."""

    def __init__(self, case, job, progress, messages):
        self._case, self._job, self._progress, self._messages = case, job, progress, messages
        self._worker = start_worker(job.directory)

    def export_all(self):
        """Return (title, filename) for each export that was written."""
        try:
            decided = self._run_step("tags", lambda: sync_tags(self._case, self._job, self._worker))
            has_confirmation = decided and any(decision["verdict"] == "confirmed" for decision in decided["decisions"])
            exports = EXPORTS + [CONFIRMED_EXPORT] if has_confirmation else EXPORTS
            filenames = [(export[0], self._run_step(export[0], self._export_format, *export[1:])) for export in exports]
            return [(title, filename) for title, filename in filenames if filename]
        finally:
            self._worker.close()

    def _run_step(self, title, function, *arguments):
        if _is_cancelled(self._progress):
            return None
        self._progress.updateStatusLabel("Writing %s for %s" % (title, self._job.source.getName()))
        try:
            if self._worker.has_exited:  # A worker exits after an `error` response.
                self._worker = start_worker(self._job.directory)
            return function(*arguments)
        except ALL_EXCEPTIONS:
            self._messages.append("No %s for %s: %s" % (title, self._job.source.getName(), log_exception()))
            return None

    def _export_format(self, format, confirmed_only):
        exported = self._worker.send_request(
            "exported",
            type="export",
            report=self._job.directory.getPath(),
            format=format,
            evidence=[self._case.getCaseDirectory()],
            confirmed_only=confirmed_only,
        )
        return File(exported["path"]).getName()


def _is_cancelled(progress):
    return progress.getStatus() == ReportProgressPanel.ReportStatus.CANCELED


def _copy_tree(source, target):
    if source.isDirectory():
        target.mkdirs()
        for child in source.listFiles():
            _copy_tree(child, File(target, child.getName()))
    else:
        Files.copy(source.toPath(), target.toPath(), StandardCopyOption.REPLACE_EXISTING)
