"""Our trained change to the default model. docs/model-card.md describes it, and training/ rebuilds it.

Training moves no byte of the hub's file, and most of its integers by one step or none. So the change is the
difference of the two files, byte by byte, which packs small and gives the same model on every machine.
"""

import hashlib
import tempfile
import zlib
from pathlib import Path

import numpy as np

from toolrank._paths import cache_dir

CHANGE = Path(__file__).with_name("tuning.bin")
_DIGEST_BYTES = 12


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:_DIGEST_BYTES].hex()


def difference(base: bytes, trained: bytes) -> bytes:
    """What `CHANGE` holds: the digests of both files, then their packed difference."""
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    packed = packer.compress((np.frombuffer(trained, np.uint8) - np.frombuffer(base, np.uint8)).data)
    digests = (hashlib.sha256(model).digest()[:_DIGEST_BYTES] for model in (base, trained))
    return b"".join([*digests, packed, packer.flush()])


def digests() -> tuple[str, str]:
    """Of the file that the change fits, and of the one that it makes."""
    with CHANGE.open("rb") as file:
        return file.read(_DIGEST_BYTES).hex(), file.read(_DIGEST_BYTES).hex()


def tuned(base: Path) -> Path | bytes:
    """The trained model: a file in the cache folder, since that starts sooner, or else its bytes."""
    cached = cache_dir() / f"model-{(digest := digests()[1])}.onnx"
    try:
        if digest_of(cached) == digest:
            return cached
    except OSError:
        pass
    model = np.fromfile(base, np.uint8)
    model += np.frombuffer(zlib.decompress(CHANGE.read_bytes()[2 * _DIGEST_BYTES :]), np.uint8)
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
            (whole := Path(folder, cached.name)).write_bytes(model.data)
            return whole.replace(cached)
    except OSError:
        return model.tobytes()
