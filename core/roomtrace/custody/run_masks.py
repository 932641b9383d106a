"""The examiner's masks that a run used, kept with its custody entry so that they outlive their directory."""

import zipfile
from collections.abc import Iterable
from functools import cached_property
from io import BytesIO

from roomtrace.custody.log import CustodyLog

MASKS_FILENAME = "masks.zip"


class RunMasks:
    """Reads the masks from the first entry of `log`. Version 1 logs hold none."""

    def __init__(self, log: CustodyLog) -> None:
        self._log = log

    def read_mask(self, mask_sha256: str | None) -> bytes | None:
        """Return the PNG with an item's `mask_sha256`, or None if the log does not hold it."""
        try:
            return self._archive.read(f"{mask_sha256}.png") if mask_sha256 and self._archive else None
        except KeyError:
            return None

    @cached_property
    def _archive(self) -> zipfile.ZipFile | None:
        entry = self._log.entries[0]
        if MASKS_FILENAME not in entry.files:
            return None
        return zipfile.ZipFile(BytesIO(self._log.read_attachment(entry, MASKS_FILENAME)))


def pack_masks(masks: Iterable[tuple[str, bytes]]) -> dict[str, bytes]:
    """Return the attachment that holds `masks`, which are pairs of SHA-256 and PNG. Without masks it is empty."""
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for sha256, png in masks:
            archive.writestr(zipfile.ZipInfo(f"{sha256}.png"), png)
    return {MASKS_FILENAME: buffer.getvalue()} if archive.filelist else {}
