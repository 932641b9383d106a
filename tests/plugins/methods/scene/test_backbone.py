import shutil
from importlib.util import find_spec

import numpy as np
import pytest

from roomtrace import RoomtraceError
from roomtrace.demo.rooms import draw_room
from roomtrace_plugins.methods.scene.backbone import PIXEL_DEVIATION, PIXEL_MEAN, TOKEN_WIDTH, Backbone
from roomtrace_plugins.methods.scene.checkpoint import (
    HUB_FILENAME,
    MAX_TIMEOUT_SECONDS,
    REPOSITORY,
    REVISION,
    find_checkpoint,
)
from roomtrace_plugins.methods.scene.manifest import load_manifest
from roomtrace_plugins.methods.scene.patches import normalize_l2

TAPS = 3, 5, 7, 9, 12


@pytest.fixture(scope="module")
def checkpoint_path(model):
    return find_checkpoint(None, download=False)


@pytest.fixture(scope="module")
def backbone(checkpoint_path):
    return Backbone(checkpoint_path, TAPS, early_exit_block=3)


def compute_tokens(backbone, image, visible):
    return backbone.run_late_blocks(backbone.run_early_blocks(image, visible))[1]


def test_graph_agrees_with_transformers(backbone, need, monkeypatch):
    need(find_spec("transformers") and find_spec("torch"), "the extra `peers`")
    import torch
    from transformers import AutoModel

    image = draw_room(1, 0).resize((224, 168))
    pixels = torch.tensor((np.asarray(image) - PIXEL_MEAN) / PIXEL_DEVIATION).float().permute(2, 0, 1)[None]
    with torch.inference_mode():
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", MAX_TIMEOUT_SECONDS)
        reference_model = AutoModel.from_pretrained(REPOSITORY, revision=REVISION)
        states = reference_model(pixels, output_hidden_states=True).hidden_states
    expected = np.stack([torch.layer_norm(states[tap][0, 1:], [TOKEN_WIDTH]).numpy() for tap in TAPS], axis=1)

    tokens = compute_tokens(backbone, image, np.ones((12, 16), bool)).reshape(expected.shape).astype(np.float32)
    assert (normalize_l2(tokens) * normalize_l2(expected)).sum(axis=2).mean(axis=0).min() > 0.95
    assert (normalize_l2(tokens.mean(axis=0)) * normalize_l2(expected.mean(axis=0))).sum(axis=1).min() > 0.985


def test_masked_patches_never_reach_backbone(backbone):
    visible = np.ones((12, 16), bool)
    visible[:, 4:12] = False
    image = draw_room(1, 0).resize((224, 168))
    painted = image.copy()
    painted.paste("red", (56, 0, 168, 168))
    first, second = compute_tokens(backbone, image, visible), compute_tokens(backbone, painted, visible)
    assert first[visible].any() and (first == second).all()


def test_self_test_rejects_wrong_output(backbone):
    expected_output = load_manifest({}).backbone.self_test_output
    backbone.run_self_test(expected_output)
    with pytest.raises(RoomtraceError, match="failed its self-test"):
        backbone.run_self_test(expected_output[::-1])


def test_named_directory_must_hold_pinned_checkpoint(checkpoint_path, tmp_path):
    with pytest.raises(RoomtraceError, match=f"holds no {HUB_FILENAME}"):
        find_checkpoint(tmp_path, download=False)
    shutil.copyfile(checkpoint_path, tmp_path / HUB_FILENAME)
    assert find_checkpoint(tmp_path, download=False) == tmp_path / HUB_FILENAME
    with (tmp_path / HUB_FILENAME).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(RoomtraceError, match="is not the model"):
        find_checkpoint(tmp_path, download=False)
