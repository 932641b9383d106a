"""IPED's task script: sends each picture and video to Roomtrace's worker, and sets the finding as item attributes.

IPED injects `logger`, `moduleDir` and `caseData` into this module, and creates one task for each of its threads. The
tasks share one worker.
"""

import os
import threading
import time
from collections import Counter

from java.util import Base64
from roomtrace_client import SETTINGS_FILENAME, WorkerError, read_settings
from roomtrace_job import PIECE_BYTES, FileReadError, Job
from roomtrace_text import format_lead, get_counted_lead, is_strong_lead, list_rankings

logger = moduleDir = caseData = None


class CaseFile:
    """An IPED item with the interface that `roomtrace_job.Job` requires."""

    def __init__(self, item):
        self._item, self.finished, self.finding = item, threading.Event(), None
        self.id, self.path, self.size = str(item.getId()), item.getPath().lstrip("/"), item.getLength()
        self.origin = {"device_path": item.getPath(), "deleted": item.isDeleted()}

    def read_pieces(self):
        # Not `getTempFile`, which may copy the evidence to disk.
        try:
            stream = self._item.getBufferedInputStream()
            try:
                while piece := Base64.getEncoder().encodeToString(stream.readNBytes(PIECE_BYTES)):
                    yield piece.encode("ascii")
            finally:
                stream.close()
        except Exception as error:
            raise FileReadError(str(error))

    def on_item(self, finding):
        # Only stores the finding: jep lets only IPED's own threads use a Java object.
        self.finding = finding
        self.finished.set()


class SharedJob:
    """The one job of this IPED process. It starts with the first picture."""

    def __init__(self):
        self._lock, self._job, self._error, self._exclusion_counts = threading.Lock(), None, None, Counter()

    def count_exclusion(self, reason):
        with self._lock:
            self._exclusion_counts[reason] += 1

    def process_file(self, file):
        """Return the worker's `item` for `file` and the index's digest. Raises WorkerError."""
        with self._lock:
            if self._error:
                raise self._error
            job = self._job = self._job or start_job()
        job.submit_file(file)
        while not file.finished.wait(1):
            job.restart_if_stopped()
        return file.finding, job.ready["index"]

    def record_error(self, error):
        with self._lock:
            if not self._error:
                logger.error("Roomtrace examines nothing more: " + error.text)
            self._error = error

    def finish(self):
        with self._lock:
            job, self._job = self._job, None
        if job is None:
            return
        try:
            _, finished = job.finish([f"{reason}: {count}." for reason, count in self._exclusion_counts.items()])
            statuses = Counter(finished["summary"]["statuses"])
            logger.info(
                f"Roomtrace examined {finished['summary']['files']} files: {statuses['room']} rooms, "
                f"{statuses['failed']} failed. Report: {finished['report']} Custody hash: {finished['custody_hash']}"
            )
            job.worker.send_request("exported", type="export", report=finished["report"], format="html")
        except WorkerError as error:
            logger.error("Roomtrace could not finish its report: " + error.text)
        finally:
            job.close()


shared_job = SharedJob()


def start_job():
    settings = read_settings(os.path.join(os.path.dirname(__file__), SETTINGS_FILENAME))
    case_directory = os.path.dirname(moduleDir.getAbsolutePath())
    output_directory = os.path.join(case_directory, "roomtrace", time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))
    os.makedirs(os.path.dirname(output_directory), exist_ok=True)
    return Job(settings, output_directory, "IPED case " + os.path.basename(case_directory))


def get_exclusion_reason(item):
    """Return why `item` is not examined, or None if it is."""
    media_type = item.getMediaType()
    if media_type is None or not media_type.toString().startswith(("image/", "video/")):
        return "Items that IPED took for neither picture nor video"
    if item.getExtraAttribute("videoThumbnail"):  # It would form a group with the video that it was taken from.
        return "Frames that IPED extracted from videos (the videos were searched)"
    return None


def build_attributes(finding, index_digest):
    """Return the item's attributes by name, without their prefix. None and empty values are not set."""
    first_candidate = finding["candidates"][0] if finding["candidates"] else {}
    rankings = list_rankings(finding)
    first_hotel = {} if first_candidate.get("case_link") else first_candidate
    targets = [
        ranking["candidates"][0]
        for _, ranking in rankings
        if get_counted_lead(ranking) != "none" and not ranking["lead_chain"]
    ]
    return {
        "status": finding["status"],
        "reason": finding["reason"],
        "sha256": finding["hashes"] and finding["hashes"]["sha256"],
        "palette": " ".join(swatch["hex"] for swatch in finding["palette"]) or None,
        "rotation": finding["rotation"] or None,
        "lead": get_counted_lead(finding) if first_candidate else None,
        "leadChain": finding["lead_chain"],
        "leadHotelIds": list(dict.fromkeys(target["hotel_id"] for target in targets if not target["case_link"]))
        or None,
        "conclusion": format_lead(finding) if first_candidate else None,
        "segments": [f"{label}: {format_lead(ranking)}" for label, ranking in rankings if label] or None,
        "identicalReference": finding["identical_reference"],
        "hotel": first_hotel.get("name"),
        "hotelId": first_hotel.get("hotel_id"),
        "chain": first_hotel.get("chain"),
        "score": float(first_candidate["score"]) if first_candidate else None,
        "candidates": " ".join(candidate["hotel_id"] for candidate in finding["candidates"]) or None,
        "index": index_digest if first_candidate else None,
    }


def set_attributes(item, attributes):
    for name, value in attributes.items():
        if value is not None:
            item.setExtraAttribute("roomtrace:" + name, value)


class RoomtraceTask:
    def isEnabled(self):
        return True

    def getConfigurables(self):
        return []

    def init(self, configuration):
        pass  # IPED calls it again on every thread that uses the task, even to finish it.

    def process(self, item):
        # To create a report, IPED runs every task again on items that already have their attributes.
        if caseData.isIpedReport() or item.isDir():
            return
        if reason := get_exclusion_reason(item):
            shared_job.count_exclusion(reason)
            return
        try:
            finding, index_digest = shared_job.process_file(CaseFile(item))
        except WorkerError as error:
            shared_job.record_error(error)
            set_attributes(item, {"status": "failed", "reason": error.text})
            return
        set_attributes(item, build_attributes(finding, index_digest))
        if finding["status"] == "room":
            item.addCategory("Roomtrace Rooms")
            if any(is_strong_lead(ranking) for _, ranking in list_rankings(finding)):
                item.addCategory("Roomtrace Strong Leads")

    def finish(self):
        shared_job.finish()
