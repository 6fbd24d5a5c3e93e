"""Rebuild the shipped model from openly licensed Debian packages.

    python scripts/build_model.py WORK_DIRECTORY

Needs apt-get and dpkg-deb. The packages are unpacked in WORK_DIRECTORY, not installed.
"""

import argparse
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.errors import UnreadableMediaError
from cliptrace.core.limits import Limits
from cliptrace.index.codebooks import Model, save_model
from cliptrace.index.shipped_model import SHIPPED_MODEL
from cliptrace.media import AUDIO_RATE_HZ, PROXY_SAMPLING, decode_media
from cliptrace.pipeline.training import EXCERPT_S
from cliptrace.pipeline.training.audio import MAX_EXCERPTS, train_audio_codebook
from cliptrace.pipeline.training.video import MAX_FRAMES, train_visual_codebook

# Photographs, paintings and drawings.
IMAGE_PACKAGES = (
    "lomiri-wallpapers-16.04",
    "lomiri-wallpapers-20.04",
    "mate-backgrounds",
    "palapeli-data",
    "plasma-workspace-wallpapers",
    "tuxpaint-stamps-default",
    "ukui-wallpapers",
)
# Speech in many languages, music and sound effects.
AUDIO_PACKAGES = (
    "asterisk-core-sounds-en-wav",
    "asterisk-core-sounds-it-wav",
    "asterisk-moh-opsound-wav",
    "drascula-music",
    "hyperrogue-music",
    "lincity-ng-data",
    "tuxpaint-stamps-default",
    "xmoto-data",
)
# Smaller images are icons and thumbnails.
MIN_IMAGE_BYTES = 40_000
FRAME_SIZE = (320, 180)


def list_package_files(work_directory: Path, package: str, suffixes: Sequence[str]) -> list[Path]:
    """Return the files of `package` with one of `suffixes`. Download and unpack it if needed."""
    directory = work_directory / package
    if not directory.exists():
        subprocess.run(["apt-get", "download", package], cwd=work_directory, check=True)
        archive = next(work_directory.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg-deb", "-x", archive, directory], check=True)
    return sorted(p for p in directory.rglob("*") if p.suffix in suffixes and not p.is_symlink())


def iterate_frames(work_directory: Path, rng: np.random.Generator) -> Iterator[Array]:
    """Yield random 16:9 crops at `FRAME_SIZE`, from an image's full width down to a sixth of it."""
    paths = [
        path
        for name in IMAGE_PACKAGES
        for path in list_package_files(work_directory, name, (".jpg", ".png"))
    ]
    paths = [path for path in paths if path.stat().st_size >= MIN_IMAGE_BYTES]
    for path in paths:
        image = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        max_width = min(image.shape[1], image.shape[0] * 16 / 9)
        for _ in range(MAX_FRAMES // len(paths) * (2 if path.suffix == ".jpg" else 1)):
            width = int(min(max_width, max(160, max_width / 6 ** rng.random())))
            height = width * 9 // 16
            top, left = rng.integers(np.array(image.shape) - (height, width) + 1)
            crop = image[top : top + height, left : left + width]
            yield cv2.resize(crop, FRAME_SIZE, interpolation=cv2.INTER_AREA)


def decode_audio_excerpts(path: Path) -> list[Array]:
    """Return the excerpts of `path` that are longer than 1 s, or none if it is unreadable."""
    excerpts: list[Array] = []
    with (
        suppress(UnreadableMediaError),
        decode_media(path, PROXY_SAMPLING, limits=Limits(), chunk_s=EXCERPT_S) as chunks,
    ):
        excerpts = [samples for chunk in chunks for samples in chunk.audio]
    return [samples for samples in excerpts if len(samples) > AUDIO_RATE_HZ]


def iterate_audio_excerpts(work_directory: Path, rng: np.random.Generator) -> Iterator[Array]:
    """Yield random audio excerpts, up to an equal quota from each of `AUDIO_PACKAGES`.

    The excerpts are sampled from many files, so that no single file dominates.
    """
    for name in AUDIO_PACKAGES:
        paths = list_package_files(work_directory, name, (".ogg", ".wav"))
        excerpt_count, excerpts = MAX_EXCERPTS // len(AUDIO_PACKAGES), []
        for index in rng.permutation(len(paths))[: 2 * excerpt_count]:
            excerpts += decode_audio_excerpts(paths[index])
        yield from (excerpts[index] for index in rng.permutation(len(excerpts))[:excerpt_count])


def main() -> None:
    """Train both codebooks and overwrite the shipped model."""
    parser = argparse.ArgumentParser(description="Rebuild the shipped model.")
    parser.add_argument("work_directory", type=Path, help="a directory for the packages")
    work_directory = parser.parse_args().work_directory
    work_directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    visual = train_visual_codebook(iterate_frames(work_directory, rng), rng)
    audio = train_audio_codebook(list(iterate_audio_excerpts(work_directory, rng)), rng)
    save_model(Model(visual, audio), SHIPPED_MODEL)


if __name__ == "__main__":
    main()
