"""A model as data: everything that differs between models of the `scene` method.

A model is a directory of `models/`. An index stores a copy of its files, so it keeps its rankings and measured rates
when a later release ships another model.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from roomtrace import Calibration, Record, RoomtraceError

Profile = Literal["accurate", "fast"]

MODELS_DIRECTORY = Path(__file__).with_name("models")
MANIFEST_FILENAME = "scene.json"
PARAMETERS_FILENAME = "scene.safetensors"
VERSION_1_MODEL = "version-1"  # Indexes of format version 1 hold its parameters, but no manifest.


class BackboneConfig(Record, frozen=True):
    checkpoint: str  # The name of the pretrained file among the method's files.
    grid: tuple[int, int]  # Rows and columns of patches. A portrait picture has them transposed.
    taps: tuple[int, ...]  # Early blocks describe materials and colours, late ones objects.
    rotation_tap: int | None  # The tapped block that the rotation classifier reads. None: pictures are not rotated.
    early_exit_block: int  # A picture that is plainly no room is not run further.
    # A picture in which a larger fraction of pixels equal their neighbour is a graphic, and is not run. None: no limit.
    max_flat_fraction: float | None
    self_test_output: tuple[int, ...]


class RankingConfig(Record, frozen=True):
    region_count: int  # Stored for each photograph.
    part_weights: tuple[float, float, float]  # In the vector: second-order pooling, mean tokens, colour histograms.
    hotel_count: int  # In the shortlist.
    # The fraction of a photograph's mean match that is subtracted: a similar layout raises every match a little.
    mean_discount: float
    sharpness: float  # The inverse temperature of a patch's softmax over hotels.
    power: float  # Applied to each vote. Below 1, many fair matches outweigh one perfect match.
    region_weight: float  # Of the votes, relative to the vector's score.
    max_scanned_count: int | None  # The photographs whose regions an object query reads. None: all.
    photographs_per_hotel: int = 6  # In the shortlist.
    context_sigma: float = 0  # Of the Gaussian over which a patch's match is averaged, in fractions of the picture.
    burstiness_power: float = 1  # A patch that occurs n times has the weight n ** -burstiness_power.
    probe_count: int | None = None  # A query's patches are matched as so many clusters. None: one by one.


class FeatureNames(Record, frozen=True):
    """The inputs of each logistic model, in the order of its weights. `scoring_features` defines them."""

    pair: tuple[str, ...]
    link: tuple[str, ...]
    standing: tuple[str, ...]
    joint_standing: tuple[str, ...]


class ModelManifest(Record, frozen=True):
    name: str
    backbone: BackboneConfig
    ranking: RankingConfig
    features: FeatureNames
    duplicate_cosine: float
    calibration: Calibration  # A threshold that is null here is the fitted one of the parameters.


def get_model_files(profile: Profile) -> dict[str, Path]:
    """Return the shipped files of `profile` by their names in an index. The checkpoint is not among them."""
    return {name: MODELS_DIRECTORY / profile / name for name in (MANIFEST_FILENAME, PARAMETERS_FILENAME)}


def load_manifest(files: Mapping[str, Path]) -> ModelManifest:
    path = files.get(MANIFEST_FILENAME, MODELS_DIRECTORY / VERSION_1_MODEL / MANIFEST_FILENAME)
    try:
        return msgspec.json.decode(path.read_bytes(), type=ModelManifest)
    except msgspec.DecodeError as error:
        raise RoomtraceError(f"{path} is not a model manifest that this release can read: {error}.") from error


def save_manifest(path: Path, manifest: ModelManifest) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
