"""The built-in exporters. A format's module is imported only when that format is requested."""

from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

from roomtrace import Exporter, hookimpl


@hookimpl
def roomtrace_exporters() -> list[Exporter]:
    documents = [
        Exporter(
            name,
            name,
            _load_lazily(name),
            write_confirmed=_load_lazily(name, "write_confirmed"),
            write_comparison=_load_lazily(name, "write_comparison"),
        )
        for name in ("html", "pdf")
    ]
    return [
        *documents,
        Exporter("csv", "csv", _load_lazily("csv"), write_comparison=_load_lazily("csv", "write_comparison")),
        Exporter("kml", "kml", _load_lazily("kml")),
        Exporter("case", "jsonld", _load_lazily("case_uco")),
        Exporter("vics", "vics.json", _load_lazily("vics")),
    ]


def _load_lazily(module_name: str, function_name: str = "write_report") -> Callable[[object, BinaryIO], None]:
    def write_export(dossier: object, output: BinaryIO) -> None:
        getattr(import_module(f"{__name__}.{module_name}"), function_name)(dossier, output)

    return write_export
