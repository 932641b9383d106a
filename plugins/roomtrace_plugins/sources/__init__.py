"""Built-in containers: archives, disk images, documents, databases and exports, all read in place."""

from typing import TYPE_CHECKING

from roomtrace import hookimpl

if TYPE_CHECKING:
    from roomtrace import Container, Content


@hookimpl(trylast=True)  # The carver accepts any file, so every other plugin is asked first.
def roomtrace_ingest(content: Content) -> Container | None:
    from roomtrace_plugins.sources.detection import open_container

    return open_container(content)
