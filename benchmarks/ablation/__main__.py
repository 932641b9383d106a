"""Compare designs of `scene` on Guests and on Rooms' `phone` queries, and print the tables of `docs/scene.md`.

It needs the extras `fit` and `peers`. The fine-tuned checkpoint is kept in the work directory.
"""

import argparse
import logging
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks.ablation.evaluation import DevFeatures, Evaluation
from benchmarks.ablation.finetuning import finetune_checkpoint
from benchmarks.ablation.learned_pooling import train_pooling
from benchmarks.ablation.refitting import Refit
from benchmarks.dev_runs import CUTS, DevRuns
from benchmarks.tables import print_heading, print_row
from roomtrace_plugins.methods.scene.backbone import Backbone
from roomtrace_plugins.methods.scene.checkpoint import HUB_FILENAME, find_checkpoint
from roomtrace_plugins.methods.scene.manifest import (
    MODELS_DIRECTORY,
    PARAMETERS_FILENAME,
    VERSION_1_MODEL,
    get_model_files,
    load_manifest,
)
from roomtrace_plugins.methods.scene.parameters import Parameters

COLUMNS = [f"{name} top-{cut}" for name in ("Guests", "`phone`") for cut in CUTS]
TINY, SMALL, LARGE = (9, 12), (10, 14), (14, 19)
# By profile, and by the model whose metrics it is given.
VARIANTS = {
    "accurate": {
        "accurate": {
            "`accurate`": {},
            "each patch is matched alone": {"probe_count": None},
            "the vector alone": {"region_weight": 0},
            "each patch votes without its context": {"context_sigma": 0},
            "repeated patches share one vote": {"burstiness_power": 1},
            "9 by 12 patches": {"gallery_grids": (TINY,), "query_grid": TINY},
        },
        VERSION_1_MODEL: {"metrics fitted without the rentals": {}},
    },
    "fast": {
        "fast": {
            "`fast`": {},
            "each patch is matched alone": {"probe_count": None},
            "140 regions, one for each patch": {"region_count": 140},
            "14 by 19 patches for the gallery, 128 regions": {"gallery_grids": (LARGE,), "region_count": 128},
            "gallery regions from both grids, 128 regions": {"gallery_grids": (LARGE, SMALL), "region_count": 128},
            "14 by 19 patches for both, 128 regions": {
                "gallery_grids": (LARGE,),
                "query_grid": LARGE,
                "region_count": 128,
            },
        }
    },
}


def print_settings(runs, arguments):
    """Each row changes one setting of a profile, and refits nothing."""
    print_heading("design", *COLUMNS)
    for profile, models in VARIANTS.items():
        manifest = load_manifest(get_model_files(profile))
        config = manifest.backbone
        dev = DevFeatures(runs, Backbone(find_checkpoint(None, download=True), config.taps, config.early_exit_block))
        for model, variants in models.items():
            evaluation = Evaluation(dev, manifest, Parameters.load_file(MODELS_DIRECTORY / model / PARAMETERS_FILENAME))
            for name, changes in variants.items():
                print_row(name, *evaluation.measure_variant(**changes))


def print_networks(runs, arguments):
    """Each row changes the network of `fast`, and refits its metrics."""
    print_heading("network", *COLUMNS)
    small = Refit(runs, find_checkpoint(None, download=True))
    pool_parts = train_pooling(small).pool_parts
    for name, evaluation in (
        ("DINOv2-small", small.create_evaluation()),
        ("learned pooling", small.create_evaluation(pool_parts=pool_parts)),
    ):
        print_row(name, *evaluation.measure_variant())
        print_row("its vector alone", *evaluation.measure_variant(region_weight=0))
    base = Refit(runs, Path(hf_hub_download("facebook/dinov2-base", HUB_FILENAME)))
    print_row("DINOv2-base", *base.create_evaluation().measure_variant())
    distilled = small.create_evaluation(small.distil_projection(base))
    print_row("small, with a projection distilled from base", *distilled.measure_variant())


def print_finetuning(runs, arguments):
    checkpoint_path = runs.work_directory / f"finetuned-{arguments.steps}.safetensors"
    if not checkpoint_path.exists():
        finetune_checkpoint(runs.rooms.with_name("train"), checkpoint_path, arguments.steps)
    figures = Refit(runs, checkpoint_path).create_evaluation().measure_variant()
    print_row(f"small, fine-tuned for {arguments.steps} steps", *figures)


PARTS = {"settings": print_settings, "networks": print_networks, "finetuning": print_finetuning}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--steps", type=int, default=240, help="Batches of 48 views for fine-tuning.")
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    runs = DevRuns(arguments.shared_directory.resolve(), arguments.work_directory.resolve())
    for part in arguments.only:
        PARTS[part](runs, arguments)


if __name__ == "__main__":
    main()
