"""A small method. With a `vector` code it gets search, groups, `evaluate` and `index tune` from Roomtrace."""

import numpy as np

import roomtrace

SIDE = 48


class BandOptions(roomtrace.Record, frozen=True):
    bands: int = 3


class Bands(roomtrace.Method):
    name = "bands"
    explanation = "It counts the colours in horizontal bands of each picture, and compares the counts."
    Options = BandOptions
    side = SIDE
    duplicate = 0.999

    def describe(
        self, picture: roomtrace.Picture, purpose: roomtrace.Purpose, force: bool = False
    ) -> roomtrace.Description:
        ignored = picture.ignored(SIDE, SIDE)
        if ignored.all():
            return roomtrace.Description((), not_a_room="all of the picture is masked", ignored=ignored)
        pixels = np.asarray(picture.image.resize((SIDE, SIDE)))[~ignored]
        band_indices = np.nonzero(~ignored)[0] * self.options.bands // SIDE
        counts = np.bincount(band_indices * 216 + pixels // 43 @ [36, 6, 1], minlength=self.options.bands * 216)
        vector = np.sqrt(counts / counts.sum()).astype(np.float32)
        red, green, blue = pixels.mean(axis=0).astype(int).tolist()
        palette = (roomtrace.Swatch.of(red, green, blue, share=1),)
        return roomtrace.Description(palette, {"vector": vector}, ignored=ignored)
