"""Fine-tuning the blocks of `fast` after its early exit, under its fitted projection, on a processor.

A batch holds look-alike places, as hard negatives. Each has three views: two of one photograph, whose patches
correspond by a known warp, and one of another photograph.
"""

import logging
from itertools import groupby

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn import functional
from transformers import AutoModel

from benchmarks.ablation.refitting import MANIFEST, PARAMETERS
from benchmarks.scene_trials import open_image
from roomtrace.evaluation import augmentation
from roomtrace_plugins.methods.scene.backbone import PATCH_SIDE, PIXEL_DEVIATION, PIXEL_MEAN, TOKEN_SCALE
from roomtrace_plugins.methods.scene.checkpoint import REPOSITORY, REVISION, find_checkpoint
from roomtrace_plugins.methods.scene.patches import BURSTINESS_WIDTH
from training.scene.dataset import list_rooms

GRID_SIDE = 11  # Patches along each side of a view.
SOURCE_SIDE = 256
PLACES_PER_BATCH, VIEWS_PER_PLACE, CLUSTER_SIZE = 16, 3, 4
QUERY_PATCH_COUNT = 48
LEARNING_RATE, LAYER_DECAY, WARMUP_STEP_COUNT = 3e-5, 0.9, 20
PLACE_TEMPERATURE, PATCH_TEMPERATURE = 0.025, 0.07

logger = logging.getLogger(__name__)


def finetune_checkpoint(train_directory, output_path, step_count):
    torch.manual_seed(0)
    rng, config = np.random.default_rng(0), MANIFEST.backbone
    model = AutoModel.from_pretrained(REPOSITORY, revision=REVISION).requires_grad_(False)
    del model.encoder.layer[max(config.taps) :]
    blocks = model.encoder.layer[config.early_exit_block :].requires_grad_(True)
    optimizer = torch.optim.Adam(
        {"params": list(block.parameters()), "lr": LEARNING_RATE * LAYER_DECAY**depth}
        for depth, block in enumerate(reversed(blocks))
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARMUP_STEP_COUNT, 1) * (1 - step / step_count)
    )
    places = [
        [source.path for source in sources]
        for _, sources in groupby(list_rooms(train_directory), lambda source: source.group)
    ]
    places = [paths for paths in places if len(paths) > 1]
    neighbours = rank_neighbours(model, places)
    for step in range(step_count):
        seeds = rng.permutation(len(places))[:PLACES_PER_BATCH]
        clusters = np.column_stack([seeds, rng.permuted(neighbours[seeds], axis=1)[:, : CLUSTER_SIZE - 1]])
        drawn = [rng.choice(places[x], 2, False) for x in list(dict.fromkeys(clusters.ravel()))[:PLACES_PER_BATCH]]
        views = [sample_view(path, rng) for first, second in drawn for path in (first, first, second)]
        images, centres = zip(*views, strict=True)
        losses = compute_losses(compute_descriptors(model, images), torch.from_numpy(np.stack(centres)))
        sum(losses).backward()
        torch.nn.utils.clip_grad_norm_(blocks.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        logger.info("step %d: place loss %.3f, correspondence loss %.3f", step, *(loss.item() for loss in losses))
    model.save_pretrained(output_path.parent / "blocks")
    tuned = load_file(output_path.parent / "blocks" / "model.safetensors")
    save_file(load_file(find_checkpoint(None, download=True)) | tuned, output_path)


def compute_descriptors(model, images):
    pixels = torch.from_numpy(((np.stack(images) - PIXEL_MEAN) / PIXEL_DEVIATION).astype(np.float32))
    state, tapped = model.embeddings(pixels.permute(0, 3, 1, 2)), []
    for block_number, block in enumerate(model.encoder.layer, 1):
        state = block(state)
        if block_number in MANIFEST.backbone.taps:
            tapped.append(functional.layer_norm(state[:, 1:], state.shape[2:]))
    weights, scale, bias = map(torch.tensor, PARAMETERS.token_projection)
    return functional.normalize(torch.cat(tapped, 2) @ (weights * scale * TOKEN_SCALE) + bias, dim=2)


@torch.no_grad()
def rank_neighbours(model, places):
    """Return the 12 look-alikes of each place, by the mean descriptor of a small copy of its first photograph."""
    images = [open_image(paths[0]).resize((7 * PATCH_SIDE, 5 * PATCH_SIDE)) for paths in places]
    vectors = functional.normalize(compute_descriptors(model, images).mean(1), dim=1)
    return (vectors @ vectors.T).argsort(1, descending=True)[:, 1:13].numpy()


def sample_view(path, rng):
    """Imitate a guest's phone: an upright frame or a close view, in mixed light, with clutter.

    Return the image, and the position of each of its patches in the photograph.
    """
    extent = rng.uniform(0.45, 1) * np.array([rng.uniform(0.5, 1), 1])
    corners = (np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) + rng.uniform(-0.07, 0.07, (4, 2))) * extent
    corners = (corners + rng.random(2) * (1 - extent)).clip(0, 1)[:: rng.choice([1, -1])]  # Reversed, it is mirrored.
    side, source = GRID_SIDE * PATCH_SIDE, open_image(path).resize((SOURCE_SIDE, SOURCE_SIDE))
    quad = (corners * SOURCE_SIDE).ravel().tolist()
    image = source.transform((side, side), Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)
    if rng.random() < 0.2:
        clutter = Image.fromarray(rng.integers(256, size=(3, 3, 3), dtype=np.uint8)).resize((side // 4, side // 4))
        image.paste(clutter, tuple(rng.integers(side * 3 // 4, size=2).tolist()))
    for augment_image, probability in (
        (augmentation.apply_uneven_lighting, 0.4),
        (augmentation.simulate_lighting, 0.7),
        (augmentation.add_sensor_noise, 0.2),
    ):
        image = augment_image(image, rng) if rng.random() < probability else image
    y, x = ((np.indices((GRID_SIDE, GRID_SIDE)) + 0.5) / GRID_SIDE).reshape(2, -1)
    return image, np.stack([(1 - x) * (1 - y), (1 - x) * y, x * y, x * (1 - y)], axis=1) @ corners


def compute_losses(descriptors, centres):
    """Return the loss of ranking the places by late interaction, and that of matching corresponding patches."""
    views = torch.arange(len(descriptors))
    labels, roles = views // VIEWS_PER_PLACE, views % VIEWS_PER_PLACE
    sampled = torch.rand(descriptors.shape[:2]).argsort(1)[:, :QUERY_PATCH_COUNT, None]
    queries = descriptors.take_along_dim(sampled, 1)
    best = torch.einsum("aqd,bpd->aqbp", queries, descriptors).max(3).values

    # A view is ranked against one view of each place, which in its own place shows the other photograph.
    weights = functional.normalize(1 / ((queries @ queries.mT - 1) / BURSTINESS_WIDTH).exp().sum(2), p=1).detach()
    scores = torch.einsum("aq,aqb->ab", weights, best)
    logits = torch.where(roles[:, None] == 2, scores[:, roles == 0], scores[:, roles == 2]) / PLACE_TEMPERATURE
    place_loss = functional.cross_entropy(logits, labels)

    sources = views[roles < 2]
    partners = sources + 1 - 2 * roles[sources]
    distances, nearest = torch.cdist(centres.take_along_dim(sampled, 1)[sources], centres[partners]).min(2)
    is_visible = distances < 0.7 * (centres[partners, 1] - centres[partners, 0]).norm(dim=1, keepdim=True)
    positives = (queries[sources] * descriptors[partners].take_along_dim(nearest[..., None], 1)).sum(2, keepdim=True)
    negatives = best[sources].masked_fill((labels[sources, None] == labels)[:, None], -1)
    losses = -(torch.cat([positives, negatives], 2) / PATCH_TEMPERATURE).log_softmax(2)[..., 0]
    return place_loss, losses[is_visible].mean()
