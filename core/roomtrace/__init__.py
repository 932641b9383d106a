"""Roomtrace's public API. `__init__.pyi` lists it; each name is imported on first use, to keep start-up short."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
