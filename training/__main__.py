import argparse
import logging
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m training", description="Fit the parameters of the colour method and the models of scene."
    )
    parser.add_argument("train_directory", type=Path, help="holds places/, rentals/, not-room/ and people/")
    parser.add_argument("output_directory", type=Path, help="receives colour.safetensors and models/")
    parser.add_argument("--only", choices=("colour", "scene"))
    arguments = parser.parse_args()
    for name in "places", "rentals", "not-room", "people":
        if not (arguments.train_directory / name).is_dir():
            parser.error(f"train_directory={arguments.train_directory} has no directory {name}")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    if arguments.only != "scene":
        from training.colour import fit_colour

        fit_colour(arguments.train_directory, arguments.output_directory)
    if arguments.only != "colour":
        from training.scene.train import train_scene

        train_scene(arguments.train_directory, arguments.output_directory / "models")


if __name__ == "__main__":
    main()
