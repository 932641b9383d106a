"""Mirrors the examiner's decisions from a report's custody log into the case, as file tags.

A tag's comment ends with a marker that names its report and its custody entries. Tags without one are never changed.
"""

from __future__ import unicode_literals

import re
import threading

from org.sleuthkit.datamodel import TagName
from roomtrace_text import format_candidate

TAG_DEFINITIONS = {
    "confirmed": ("Roomtrace Confirmed", "An examiner confirmed a lead on the review page.", TagName.HTML_COLOR.RED),
    "rejected": ("Roomtrace Rejected", "An examiner rejected a lead on the review page.", TagName.HTML_COLOR.NONE),
}
MARKER = re.compile(r"\[Roomtrace report (\S+), custody entries [0-9 ]+\]")
TAGGING_LOCK = threading.Lock()  # A review and Generate Report may both find that a decision has no tag.


def sync_tags(case, job, worker, known_custody_hash=None):
    """Add a tag for each standing decision on the FinishedJob `job`, and delete the tags of revised decisions.

    Does nothing if the log still ends at `known_custody_hash`. Returns the worker's `decided` response.
    """
    with TAGGING_LOCK:
        response = worker.send_request(
            "decided", type="decisions", report=job.directory.getPath(), since=known_custody_hash
        )
        if response["decisions"] is not None:
            _apply_decisions(case, job, response["decisions"])
    return response


def _apply_decisions(case, job, decisions):
    tags_manager, report_name = case.getServices().getTagsManager(), job.directory.getName()
    tag_names = dict(tags_manager.getDisplayNamesToTagNamesMap())
    missing = {
        (int(file_id), _format_marker(report_name, decision)): decision
        for decision in decisions
        for file_id in decision["ids"]
    }
    for display_name, _, _ in TAG_DEFINITIONS.values():
        tag_name = tag_names.get(display_name)
        for tag in tags_manager.getContentTagsByTagName(tag_name, job.source.getId()) if tag_name else ():
            markers = list(MARKER.finditer(tag.getComment() or ""))  # The last one: a note may quote another.
            is_from_report = markers and markers[-1].group(1) == report_name
            if is_from_report and not missing.pop((tag.getContent().getId(), markers[-1].group(0)), None):
                tags_manager.deleteContentTag(tag)
    for (object_id, marker), decision in sorted(missing.items()):
        definition = TAG_DEFINITIONS[decision["verdict"]]
        if not tag_names.get(definition[0]):
            tag_names[definition[0]] = tags_manager.addTagName(*definition)
        file = case.getSleuthkitCase().getAbstractFileById(object_id)
        tags_manager.addContentTag(file, tag_names[definition[0]], "%s %s" % (_format_comment(decision), marker))


def _format_marker(report_name, decision):
    entry_numbers = " ".join("%d" % number for number in decision["entries"])
    return "[Roomtrace report %s, custody entries %s]" % (report_name, entry_numbers)


def _format_comment(decision):
    comment = "%s: %s" % (
        decision["verdict"].capitalize(),
        format_candidate(decision["candidate"]) if decision["candidate"] else "no particular hotel",
    )
    if decision["segment"] is not None:
        comment += ", for segment %d" % (decision["segment"] + 1)
    if decision["group"]:
        comment += ", for group %s" % decision["group"]
    comment += ". Decided by %s at %s." % (decision["examiner"] or "an unnamed examiner", decision["time"])
    for note in decision["notes"]:
        comment += ' Note by %s: "%s"' % (note["examiner"] or "an unnamed examiner", note["text"])
    return comment
