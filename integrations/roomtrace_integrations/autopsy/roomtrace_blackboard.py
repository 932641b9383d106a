"""Posts items and groups to the blackboard as analysis results.

Nothing guessed may look like evidence. No position is posted, because Autopsy's map would show it as the device's own.
No attribute holds the name of a hotel or a chain, because Keyword Search indexes every attribute of a result. Names go
into the conclusion and the justification, which Autopsy shows as columns and does not index.
"""

from __future__ import unicode_literals

import hashlib
import re
import threading
from collections import namedtuple

from java.lang import Double, Integer
from org.sleuthkit.datamodel import BlackboardArtifact, BlackboardAttribute, Score
from roomtrace_common import ALL_EXCEPTIONS, MODULE_NAME
from roomtrace_text import format_candidate, format_lead, is_saved_listing, is_strong_lead, list_rankings

NOTICE = "A rank is a lead, not an identification."
POSTING_LOCK = threading.Lock()  # Two jobs may process one file, and must not both find that it has no results.
OPAQUE_ID = re.compile(r"[A-Za-z]?[0-9]+$")  # Any other hotel id is a directory name, which may be the hotel's name.
# A case fixes a type's category and value type at its first use, so never change what one of these names means.
# ROOMTRACE_HOTEL and ROOMTRACE_CHAIN exist in older cases.
RESULT_TYPES = {"ROOM": "Roomtrace Rooms", "GROUP": "Roomtrace Groups", "FAILURE": "Roomtrace Failures"}
ATTRIBUTE_TYPES = (
    ("GROUP", "Group", "STRING"),
    ("MEMBERS", "Pictures in Group", "INTEGER"),
    ("SEGMENT", "Segment", "STRING"),
    ("LEAD", "Lead", "STRING"),
    ("RANK", "Rank", "INTEGER"),
    ("HOTEL_ID", "Hotel ID", "STRING"),
    ("SCORE", "Match Score", "DOUBLE"),  # Autopsy has its own column called Score.
    ("ROTATION", "Rotation", "INTEGER"),
    ("PALETTE", "Palette", "STRING"),
    ("REASON", "Reason", "STRING"),
    ("SHA256", "SHA-256", "STRING"),
    ("INDEX", "Index Digest", "STRING"),
)
JAVA_CONVERTERS = {"STRING": unicode, "INTEGER": Integer, "DOUBLE": lambda value: Double(float(value))}  # noqa: F821

# A file never gets two results with the same `type` and `configuration`.
Result = namedtuple("Result", "type score conclusion configuration justification attributes")


class BlackboardWriter(object):
    """Writes the results of one ingest job. `ready` is the worker's response to `start`."""

    def __init__(self, database, context, ready, report_name):
        self._database, self._blackboard = database, database.getBlackboard()
        self._job_id, self._source_id = context.getJobId(), context.getDataSource().getId()
        self._index_digest, self._report_name = ready["index"], report_name
        self._configuration = ready["method"] + (", index %s" % ready["index"][:16] if ready["index"] else "")
        self._result_types, self._attribute_types = {}, []
        for name, title in RESULT_TYPES.items():
            category = BlackboardArtifact.Category.ANALYSIS_RESULT
            self._result_types[name] = self._blackboard.getOrAddArtifactType("ROOMTRACE_" + name, title, category)
        for name, title, value_type_name in ATTRIBUTE_TYPES:
            value_type = BlackboardAttribute.TSK_BLACKBOARD_ATTRIBUTE_VALUE_TYPE.valueOf(value_type_name)
            attribute_type = self._blackboard.getOrAddAttributeType("ROOMTRACE_" + name, value_type, title)
            self._attribute_types.append((name, attribute_type, JAVA_CONVERTERS[value_type_name]))

    def post_item(self, object_id, item):
        sha256 = item["hashes"] and item["hashes"]["sha256"]
        if item["status"] == "failed":
            result = self._build_result("FAILURE", "", "Not examined", None, REASON=item["reason"], SHA256=sha256)
            self._post_results(object_id, [result])
        elif item["status"] == "room":
            results = []
            for number, (label, ranking) in enumerate(list_rankings(item), 1):
                qualifier = ", segment %d" % number if label else ""
                results += self._build_room_results(ranking, label, qualifier, sha256)
                if is_strong_lead(ranking):
                    results.append(self._build_interesting_item(ranking, label, qualifier))
            self._post_results(object_id, results)

    def post_group_member(self, object_id, group):
        # A group's id is valid in one report only, so the configuration identifies it by its members.
        members_digest = hashlib.sha256("".join(sorted(group["members"])).encode("ascii")).hexdigest()
        result = self._build_result(
            "GROUP",
            ", members %s" % members_digest[:16],
            "Seems to show the same place",
            group["candidates"][0] if group["candidates"] else None,
            GROUP="%s of %s" % (group["id"], self._report_name),
            MEMBERS=len(group["members"]),
            LEAD=_format_lead_attribute(group),
        )
        self._post_results(object_id, [result])

    def _build_room_results(self, ranking, label, qualifier, sha256):
        values = {
            "SEGMENT": label,
            "ROTATION": ranking["rotation"] or None,
            "PALETTE": " ".join(swatch["hex"] for swatch in ranking["palette"]),
            "SHA256": sha256,
        }
        for candidate in ranking["candidates"] or [None]:
            # The lead applies to the first hotel or to a chain, never to a lower-ranked hotel.
            is_first = candidate is None or candidate["rank"] == 1
            values["LEAD"] = _format_lead_attribute(ranking) if is_first else "none"
            conclusion = format_lead(ranking) if is_first else "A lower-ranked candidate"
            rank = ", rank %d" % candidate["rank"] if candidate else ""
            yield self._build_result("ROOM", qualifier + rank, conclusion, candidate, **values)

    def _build_interesting_item(self, ranking, label, qualifier):
        attributes = [BlackboardAttribute(BlackboardAttribute.Type.TSK_SET_NAME, MODULE_NAME, "Roomtrace Strong Leads")]
        if label:
            attributes.append(BlackboardAttribute(BlackboardAttribute.Type.TSK_COMMENT, MODULE_NAME, label))
        return Result(
            BlackboardArtifact.Type.TSK_INTERESTING_ITEM,
            Score.SCORE_LIKELY_NOTABLE,
            format_lead(ranking),
            "Roomtrace " + self._configuration + qualifier,
            _format_justification(ranking["candidates"][0]),
            attributes,
        )

    def _build_result(self, type_name, qualifier, conclusion, candidate, **values):
        """Return a Result whose attributes are `values`, by the names in ATTRIBUTE_TYPES, and those of `candidate`."""
        values["INDEX"] = self._index_digest
        if candidate:
            values.update(RANK=candidate["rank"], SCORE=candidate["score"])
            values["HOTEL_ID"] = candidate["hotel_id"] if OPAQUE_ID.match(candidate["hotel_id"]) else None
        attributes = [
            BlackboardAttribute(attribute_type, MODULE_NAME, convert(values[name]))
            for name, attribute_type, convert in self._attribute_types
            if values.get(name) is not None
        ]
        configuration, justification = self._configuration + qualifier, _format_justification(candidate)
        result_type = self._result_types[type_name]
        return Result(result_type, Score.SCORE_UNKNOWN, conclusion, configuration, justification, attributes)

    def _post_results(self, object_id, results):
        with POSTING_LOCK:
            existing_keys = {
                (result.getArtifactTypeID(), result.getConfiguration())
                for result in self._blackboard.getAnalysisResults(object_id)
            }
            results = [
                result for result in results if (result.type.getTypeID(), result.configuration) not in existing_keys
            ]
            if not results:
                return
            transaction = self._database.beginTransaction()
            try:
                artifacts = [self._insert_result(object_id, result, transaction) for result in results]
            except ALL_EXCEPTIONS:
                transaction.rollback()
                raise
            transaction.commit()
        self._blackboard.postArtifacts(artifacts, MODULE_NAME, self._job_id)

    def _insert_result(self, object_id, result, transaction):
        arguments = (result.type, object_id, self._source_id) + result[1:] + (transaction,)
        return self._blackboard.newAnalysisResult(*arguments).getAnalysisResult()


def _format_lead_attribute(ranking):
    if is_saved_listing(ranking):
        return ranking["lead"] + " (copy)"
    return ranking["lead"] + (" (chain)" if ranking["lead"] != "none" and ranking["lead_chain"] else "")


def _format_justification(candidate):
    return "%s. %s" % (format_candidate(candidate), NOTICE) if candidate else NOTICE
