"""Tracebacks that are safe to log while evidence is open."""

import traceback

from roomtrace.errors import describe_exception

MAX_CHAIN_LENGTH = 8


def format_traceback(error: BaseException) -> str:
    """Format `error` and its causes with source lines only: no local variables, and no data in the messages."""
    sections: list[str] = []
    cause: BaseException | None = error
    while cause and len(sections) < MAX_CHAIN_LENGTH:
        frames = "".join(traceback.format_tb(cause.__traceback__))
        sections.append(f"Traceback (most recent call last):\n{frames}{describe_exception(cause)}")
        cause = cause.__cause__ or cause.__context__
    return "\nwhich led to:\n".join(reversed(sections))
