"""Drives java/Host.java: real Jython and the real Sleuth Kit, with test doubles for Autopsy's own classes."""

import json
import os
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from tests.integrations.builds import JVM_OPTIONS, SLEUTHKIT_JAR, compile_java

JYTHON_JAR = Path("/usr/share/java/jython.jar")


class AutopsyHost:
    def __init__(self, modules_directory: Path, temporary_directory: Path, jvm_options=JVM_OPTIONS):
        class_path = compile_java(Path(__file__).parent / "java", [SLEUTHKIT_JAR, JYTHON_JAR], temporary_directory)
        properties = ["-Dpython.home=/usr/share/jython", "-Dpython.cachedir.skip=true", "-Djava.awt.headless=true"]
        self.modules_directory, self.temporary_directory = modules_directory, temporary_directory
        # In place of a browser, a script appends the addresses that are opened to this file.
        self.browser_history = temporary_directory / "browser-history.txt"
        self.browser_history.touch()
        browser = temporary_directory / "browser"
        browser.write_text(f'#!/bin/sh\necho "$1" >> "{self.browser_history}"\n')
        browser.chmod(0o755)
        self._process = subprocess.Popen(
            ["java", "-cp", class_path, *jvm_options, *properties, f"-Djava.io.tmpdir={temporary_directory}", "Host"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"LC_ALL": "C.UTF-8", "BROWSER": str(browser), "TMPDIR": str(temporary_directory)},
        )

    def call_method(self, method, **arguments):
        """Call a method of Host, and return its `result` and the module's calls, such as `inbox` and `log`."""
        print(json.dumps({"method": method, **arguments}, default=str), file=self._process.stdin, flush=True)
        calls = defaultdict(list, json.loads(self._process.stdout.readline()))
        assert not calls["exceptions"], calls["exceptions"]
        return calls

    def load_modules(self):
        return self.call_method("loadModules", modules=self.modules_directory)["result"][0]

    def create_case(self, directory: Path):
        directory.mkdir()
        self.case_directory = directory
        self.load_modules()  # Autopsy reloads its modules for each ingest.
        self.call_method("createCase", database=directory / "autopsy.db")

    def add_image(self, path):
        return self.call_method("addImage", path=path)["result"][0]

    def add_local_files(self, name, paths):
        return self.call_method("addLocalFiles", name=name, paths=list(paths))["result"][0]

    def run_ingest(self, *sources, thread_count=3, cancel_marker="", file_filter="1 = 1", fail_start_up=False):
        return self.call_method(
            "runIngest",
            sources=sources,
            threadCount=thread_count,
            cancelMarker=cancel_marker,
            fileFilter=file_filter,
            failStartUp=fail_start_up,
        )

    def generate_report(self, module="Roomtrace", sources=None, **panel_values):
        return self.call_method(
            "generateReport",
            modules=self.modules_directory,
            module=module,
            reportDirectoryPath=self.case_directory / "Reports",
            selectedDataSources=sources,
            **panel_values,
        )

    def execute_query(self, sql, *parameters):
        with closing(sqlite3.connect(self.case_directory / "autopsy.db", timeout=60, autocommit=True)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql, parameters)]

    def list_results(self, type_name):
        """Return the rows of Autopsy's table for one type of analysis result, by column heading."""
        rows = self.execute_query(
            """SELECT artifact_id, name AS file, conclusion, justification FROM blackboard_artifacts AS result
               JOIN blackboard_artifact_types USING (artifact_type_id) JOIN tsk_analysis_results USING (artifact_obj_id)
               JOIN tsk_files ON tsk_files.obj_id = result.obj_id WHERE type_name = ? ORDER BY artifact_obj_id""",
            type_name,
        )
        for row in rows:
            attributes = self.execute_query(
                """SELECT display_name, coalesce(value_text, value_int32, value_double) AS value
                   FROM blackboard_attributes JOIN blackboard_attribute_types USING (attribute_type_id)
                   WHERE artifact_id = ?""",
                row.pop("artifact_id"),
            )
            row.update(attribute.values() for attribute in attributes)
        return rows

    def list_tags(self):
        """Return (file name, tag name, comment) for each file tag, sorted."""
        rows = self.execute_query(
            """SELECT name, display_name, comment FROM content_tags
               JOIN tag_names USING (tag_name_id) JOIN tsk_files USING (obj_id)"""
        )
        return sorted(tuple(row.values()) for row in rows)

    def list_report_directories(self, source):
        reports = self.case_directory.glob(f"ModuleOutput/Roomtrace/source-{source}/*/report.json")
        return sorted(path.parent for path in reports)

    def close(self):
        self._process.communicate()
