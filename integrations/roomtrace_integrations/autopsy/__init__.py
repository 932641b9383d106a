"""The Autopsy integration. The files named `roomtrace_*.py` are Jython 2.7, and run inside Autopsy."""
