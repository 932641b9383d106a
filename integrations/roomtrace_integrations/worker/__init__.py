"""The long-lived process through which another program drives the pipeline.

The files named `roomtrace_*.py` are its client, which is copied into each host and runs in the host's own Python.
"""
