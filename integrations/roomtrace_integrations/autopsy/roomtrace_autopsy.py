"""The classes that Autopsy loads.

Autopsy finds them by the text of their `class` lines and keys saved settings by their names, so do not rename them.
"""

from __future__ import unicode_literals

import threading

from org.sleuthkit.autopsy.ingest import (
    FileIngestModule,
    GenericIngestModuleJobSettings,
    IngestModule,
    IngestModuleFactoryAdapter,
)
from org.sleuthkit.autopsy.report import GeneralReportModuleAdapter
from roomtrace_common import MODULE_NAME, VERSION, run_report_task
from roomtrace_ingest import IngestJob
from roomtrace_panel import SettingsPanel
from roomtrace_reports import REPORT_DIRECTORY_NAME, export_reports
from roomtrace_review import JobSelectionPanel, open_review


class RoomtraceFactory(IngestModuleFactoryAdapter):
    def __init__(self):
        self.lock = threading.Lock()
        self.jobs = {}  # By job id. Autopsy creates one module for each ingest thread, and they share a worker.

    def getModuleDisplayName(self):
        return MODULE_NAME

    def getModuleDescription(self):
        return "Finds the pictures and videos that show a room, and ranks the hotels that they resemble."

    def getModuleVersionNumber(self):
        return VERSION

    def getDefaultIngestJobSettings(self):
        return GenericIngestModuleJobSettings()

    def hasIngestJobSettingsPanel(self):
        return True

    def getIngestJobSettingsPanel(self, job_settings):
        return SettingsPanel(job_settings)

    def isFileIngestModuleFactory(self):
        return True

    def createFileIngestModule(self, job_settings):
        return RoomtraceModule(self, job_settings)


class RoomtraceModule(FileIngestModule):
    def __init__(self, factory, job_settings):
        self.factory, self.job_settings, self.job = factory, job_settings, None

    def startUp(self, context):
        self.job_id = context.getJobId()
        with self.factory.lock:
            if self.job_id not in self.factory.jobs:
                self.factory.jobs[self.job_id] = IngestJob(context, self.job_settings)
            self.job = self.factory.jobs[self.job_id]
            self.job.reference_count += 1

    def process(self, file):
        self.job.process_file(file)
        return IngestModule.ProcessResult.OK

    def shutDown(self):
        with self.factory.lock:
            job, self.job = self.job, None
            if job is None:  # After a start-up failure, Autopsy may shut down a module twice, or one it never started.
                return
            job.reference_count -= 1
            if job.reference_count:
                return
            del self.factory.jobs[self.job_id]
        job.finish()


class RoomtraceReport(GeneralReportModuleAdapter):
    def getName(self):
        return MODULE_NAME

    def getDescription(self):
        return "Roomtrace's findings, decisions and comparison charts as HTML, PDF, CSV, KML and CASE."

    def getRelativeFilePath(self):
        return REPORT_DIRECTORY_NAME

    def supportsDataSourceSelection(self):
        return True

    def generateReport(self, report_settings, progress):
        run_report_task(progress, lambda case: export_reports(case, report_settings, progress))


class RoomtraceReview(GeneralReportModuleAdapter):
    """A report module, because that is the only menu entry that a Python module can add to Autopsy."""

    def __init__(self):
        self.panel = None

    def getName(self):
        return MODULE_NAME + " Review"

    def getDescription(self):
        return "Opens Roomtrace's review page in the browser. Your decisions come back as tags."

    def getRelativeFilePath(self):
        return None

    def getConfigurationPanel(self):
        self.panel = self.panel or JobSelectionPanel()
        return self.panel

    def generateReport(self, report_settings, progress):
        run_report_task(progress, lambda case: open_review(case, self.panel and self.panel.get_selected_job()))
