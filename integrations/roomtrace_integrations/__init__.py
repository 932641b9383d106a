"""Roomtrace inside other tools: the worker, the Autopsy and IPED adapters, and the review page."""
