"""The usual approach: DINOv2-small in `transformers`, batches of 8, a process a core, and FAISS flat.

usage: dinov2.py PICTURES float32|bfloat16 OUT.npy [GALLERY.npy]
"""

import multiprocessing
import os
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

MEAN, STANDARD_DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@cache
def load_model(precision):
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    return AutoModel.from_pretrained("facebook/dinov2-small", dtype=getattr(torch, precision)).eval()


def embed_images(precision, paths):
    import torch

    pictures = [Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC) for path in paths]
    batch = torch.from_numpy((np.stack(pictures) / np.float32(255) - MEAN) / STANDARD_DEVIATION).permute(0, 3, 1, 2)
    with torch.inference_mode():
        vectors = load_model(precision)(pixel_values=batch.to(getattr(torch, precision))).pooler_output
    return torch.nn.functional.normalize(vectors.float()).numpy()


def main(directory, precision, output_path, gallery=None):
    paths = sorted(Path(directory).rglob("*.jpg"))
    batches = [paths[start : start + 8] for start in range(0, len(paths), 8)]
    with multiprocessing.get_context("spawn").Pool(os.cpu_count()) as pool:
        result = np.concatenate(pool.map(partial(embed_images, precision), batches, 1))
    if gallery:
        import faiss

        index = faiss.IndexFlatIP(result.shape[1])
        index.add(np.load(gallery))
        result = index.search(result, 100)[1]
    np.save(output_path, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
