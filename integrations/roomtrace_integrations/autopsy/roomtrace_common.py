"""Shared by the module's parts: settings, output directories, messages, error logging and the worker's transport."""

from __future__ import unicode_literals

import sys
import traceback
from collections import namedtuple

from java.io import BufferedReader, File, InputStreamReader, IOException
from java.lang import ProcessBuilder, Throwable
from java.util.logging import Level
from org.sleuthkit.autopsy.casemodule import Case
from org.sleuthkit.autopsy.coreutils import Logger
from org.sleuthkit.autopsy.ingest import IngestMessage, IngestServices
from org.sleuthkit.autopsy.report import ReportProgressPanel
from roomtrace_client import SETTINGS_FILENAME, WorkerError, WorkerProcess, read_settings

MODULE_NAME = "Roomtrace"
VERSION = "@VERSION@"  # Substituted by `roomtrace autopsy install`.
PANEL_SETTING_NAMES = ("index", "method", "candidates")
ALL_EXCEPTIONS = (Exception, Throwable)  # In Jython, `Exception` does not catch Java exceptions.
LOG_LEVELS = {"INFO": Level.INFO, "WARNING": Level.WARNING, "ERROR": Level.SEVERE}

FinishedJob = namedtuple("FinishedJob", "source directory")  # A data source, and a report directory as a Java File.


def load_settings(job_settings=None):
    """Return the settings file beside the module, overridden by the panel's `job_settings`."""
    settings = read_settings(File(File(__file__).getParent(), SETTINGS_FILENAME).getPath())
    for name in PANEL_SETTING_NAMES if job_settings else ():
        if job_settings.getSetting(name) is not None:
            settings[name] = job_settings.getSetting(name)
    return settings


def get_source_directory(case, source):
    """Return the directory that holds one report directory for each job on the data source `source`."""
    return File(File(case.getModuleDirectory(), MODULE_NAME), "source-%d" % source.getId())


def list_finished_jobs(case, source_ids=None):
    """Return a FinishedJob for each report of the data sources `source_ids` (None: all), oldest first."""
    jobs = [
        FinishedJob(source, directory)
        for source in case.getSleuthkitCase().getDataSources()
        if source_ids is None or source.getId() in list(source_ids)
        for directory in get_source_directory(case, source).listFiles() or ()
        if File(directory, "report.json").isFile()
    ]
    if not jobs:
        raise WorkerError("Roomtrace has not finished with these data sources. Run its ingest module first.")
    return sorted(jobs, key=lambda job: job.directory.getName())


def start_worker(report_directory):
    """Start a worker without a job, for requests about the finished `report_directory`."""
    return WorkerProcess(load_settings(), report_directory.getPath() + ".log", JavaTransport)


def run_report_task(progress, task):
    """Run `task(case)`, which returns a list of error messages or None, and complete the `progress` panel.

    Autopsy catches only IOException from a report module, and waits until `complete` is called.
    """
    progress.start()
    try:
        messages = task(Case.getCurrentCaseThrows())
    except ALL_EXCEPTIONS:
        messages = [log_exception()]
    if messages:
        progress.complete(ReportProgressPanel.ReportStatus.ERROR, " ".join(messages))
    else:
        progress.complete(ReportProgressPanel.ReportStatus.COMPLETE)


def post_message(level, subject, lines):
    """Post to the ingest inbox, which renders HTML, and to Autopsy's log: a command-line ingest drops the inbox."""
    html = "".join("<p>%s</p>" % line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") for line in lines)
    message = IngestMessage.createMessage(IngestMessage.MessageType.valueOf(level), MODULE_NAME, subject, html)
    IngestServices.getInstance().postMessage(message)
    Logger.getLogger(MODULE_NAME).logp(LOG_LEVELS[level], MODULE_NAME, "post_message", "\n".join([subject] + lines))


def log_exception():
    """Log the exception that is being handled, and return its message for the examiner."""
    _, error, stack = sys.exc_info()
    if isinstance(error, WorkerError):
        message = log_text = error.text
    else:
        message = error.toString() if isinstance(error, Throwable) else repr(error).decode("latin-1")
        log_text = message + "".join("\n  %s:%d in %s" % frame[:3] for frame in traceback.extract_tb(stack))
    Logger.getLogger(MODULE_NAME).logp(Level.SEVERE, MODULE_NAME, "log_exception", log_text)
    return message


class JavaTransport(object):
    """`roomtrace_client.SubprocessTransport` on java.lang.Process, which takes a Java byte array without a copy."""

    def __init__(self, command, log_path):
        try:
            builder = ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.appendTo(File(log_path)))
            self._process = builder.start()
        except IOException as error:
            raise IOError(error)
        self._input = self._process.getOutputStream()
        self._output = BufferedReader(InputStreamReader(self._process.getInputStream(), "UTF-8"))

    def write_chunks(self, *chunks):
        try:
            for chunk in chunks:
                self._input.write(chunk, 0, len(chunk))
            self._input.flush()
        except IOException as error:
            raise IOError(error)

    def read_line(self):
        try:
            return self._output.readLine()
        except IOException:
            return None

    def kill_process(self):
        self._process.destroyForcibly().waitFor()
