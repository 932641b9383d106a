"""The chain of custody: a hash-chained log of what was done to a report, its checks, and its exports."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
