"""Locating the pretrained checkpoint of DINOv2-small (Oquab and others, 2023; Apache-2.0)."""

import logging
import os
from pathlib import Path

from roomtrace import RoomtraceError, compute_sha256

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
HUB_FILENAME = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
CHECKPOINT_FILENAME = "dinov2-small.safetensors"  # Its name among a method's files.
MAX_TIMEOUT_SECONDS = 86_400  # A configured timeout of over 24 days overflows in httpcore2 2.19.

MANUAL_STEPS = f"copy {HUB_FILENAME} of huggingface.co/{REPOSITORY} into a directory and name that with --model"

logger = logging.getLogger(__name__)


def find_checkpoint(model_path: Path | None, download: bool) -> Path:
    """Return the checkpoint at or in `model_path` if that is given, else the one in the Hugging Face cache.

    Raise `RoomtraceError` if it is missing and cannot be downloaded, or if its SHA-256 is not the pinned one.
    """
    if model_path:
        path = model_path if model_path.is_file() else model_path / HUB_FILENAME
    else:
        path = _find_in_hub_cache(download)
    if not path.is_file():
        raise RoomtraceError(
            f"model={model_path} holds no {HUB_FILENAME}. Run `roomtrace model fetch`, or {MANUAL_STEPS}."
        )
    if compute_sha256(path) != SHA256:
        raise RoomtraceError(
            f"{path} is not the model that Roomtrace was validated with: expected the SHA-256 {SHA256}. "
            "Delete it and run `roomtrace model fetch`."
        )
    return path


def _find_in_hub_cache(download: bool) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # huggingface_hub reads it once, on import.
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    cached_path = try_to_load_from_cache(REPOSITORY, HUB_FILENAME, revision=REVISION)
    if isinstance(cached_path, str):
        return Path(cached_path)
    if not download:
        raise RoomtraceError(
            f"The scene method's model is not on this machine. Run `roomtrace model fetch`, or {MANUAL_STEPS}. "
            "`--method colour` needs no model."
        )
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    logger.info("Downloading the model %s (88 MB) from huggingface.co.", REPOSITORY)
    try:
        return Path(hf_hub_download(REPOSITORY, HUB_FILENAME, revision=REVISION))
    except Exception as error:  # The hub raises its own errors, its HTTP client's and the system's.
        raise RoomtraceError(f"The model could not be downloaded ({error}). Try again, or {MANUAL_STEPS}.") from error
