"""Learned multi-vector pooling, in place of second-order pooling: attention heads that each average some patches."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from roomtrace_plugins.methods.scene.encoder import pool_features

VECTOR_COUNT, VECTOR_LENGTH = 8, 128
STEP_COUNT = 300
PLACES_PER_BATCH = 96
TEMPERATURE = 0.07


class AttentionPooling(nn.Module):
    def __init__(self, descriptor_length):
        super().__init__()
        self.attention = nn.Sequential(nn.Linear(descriptor_length, 64), nn.GELU(), nn.Linear(64, VECTOR_COUNT))
        # Each head starts from the leading numbers of a descriptor, which are the most discriminative.
        self.values = nn.Parameter(torch.eye(descriptor_length, VECTOR_LENGTH).repeat(VECTOR_COUNT, 1, 1))

    def forward(self, descriptors):
        weights = self.attention(descriptors * descriptors.shape[2] ** 0.5).softmax(1)
        vectors = torch.einsum("bhd,hdv->bhv", weights.mT @ descriptors, self.values)
        return functional.normalize(functional.normalize(vectors, dim=2).flatten(1), dim=1)

    @torch.no_grad()
    def pool_parts(self, features, patches):
        return self(torch.from_numpy(patches.descriptors)[None])[0].numpy(), *pool_features(features, patches)[1:]


def train_pooling(refit):
    """Train by a contrastive loss on pairs of different photographs of a place, one as it is and one as `phone`."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    descriptors = torch.from_numpy(np.stack([patches.descriptors for patches in refit.iter_patches(refit.projection)]))
    places = [np.flatnonzero(refit.labels == label)[::2] for label in np.unique(refit.labels)]
    places = [place for place in places if len(place) > 1]
    pooling = AttentionPooling(descriptors.shape[2])
    optimizer = torch.optim.AdamW(
        [{"params": pooling.attention.parameters(), "lr": 2e-3}, {"params": [pooling.values], "lr": 5e-4}]
    )
    for _ in range(STEP_COUNT):
        pairs = np.array([rng.choice(places[x], 2, False) for x in rng.choice(len(places), PLACES_PER_BATCH, False)])
        logits = pooling(descriptors[pairs[:, 1] + 1]) @ pooling(descriptors[pairs[:, 0]]).T / TEMPERATURE
        functional.cross_entropy(logits, torch.arange(PLACES_PER_BATCH)).backward()
        optimizer.step()
        optimizer.zero_grad()
    return pooling
