"""The container of agents and checkpoints: an .npz, written atomically and validated on reading.

docs/format.md describes its contents.
"""

import json
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from nprl.core import Array
from nprl.errors import UserError, format_exception
from nprl.storage.files import open_atomic
from nprl.storage.migrations import MIGRATIONS

FORMAT_VERSION = 3
CHUNK_SIZE, MAX_HEADER_SIZE = 2**24, 2**23


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Rejects NaN and infinity, so that a valid file is never replaced by an invalid one."""
    for name, x in arrays.items():
        if x.dtype.kind == "f" and not np.isfinite([x.min(initial=0), x.max(initial=0)]).all():
            raise FloatingPointError(f"{name} became NaN or infinite")
    text = json.dumps({"format": "nprl", "version": FORMAT_VERSION, **header})
    with open_atomic(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), allow_pickle=False, **arrays)


class Archive:
    """Reads numeric arrays only, and never allocates more than the file's size."""

    def __init__(self, path: Path, zip_file: zipfile.ZipFile) -> None:
        self.path, self.zip_file, self.file_size = path, zip_file, path.stat().st_size
        self.migrated_arrays: dict[str, Callable[[], Array]] = {}
        header = None
        with suppress(KeyError, ValueError):
            if zip_file.getinfo("header.npy").file_size < MAX_HEADER_SIZE:
                header = json.loads(self.read_bytes("header"))
        if not isinstance(header, dict) or header.get("format") != "nprl":
            raise make_format_error(path)
        if header["version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {header['version']} and this nprl reads up to "
                f"{FORMAT_VERSION}; upgrade nprl"
            )
        self.header: dict[str, Any] = header
        for version in range(header["version"], FORMAT_VERSION):
            MIGRATIONS[version](self)

    def open_array(self, name: str) -> tuple[IO[bytes], tuple[int, ...], np.dtype[Any]]:
        file = self.zip_file.open(name + ".npy")
        np.lib.format.read_magic(file)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        if fortran_order or math.prod(shape) * dtype.itemsize > self.file_size:
            raise ValueError(f"{name} is not a C-ordered array that fits in the file")
        return file, shape, dtype

    def read_array(
        self, name: str, shape: tuple[int, ...], dtype: Any, out: Array | None = None
    ) -> Array:
        """The named array, which must be finite and have exactly this shape and dtype."""
        if name not in self.migrated_arrays:
            return self.read_stored_array(name, shape, dtype, out)
        if (array := self.migrated_arrays[name]()).shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, not {shape}")
        out = np.empty(shape, dtype) if out is None else out
        out[:] = array
        return out

    def read_stored_array(
        self, name: str, shape: tuple[int, ...], dtype: Any, out: Array | None = None
    ) -> Array:
        file, *actual = self.open_array(name)
        if actual != [shape, np.dtype(dtype)]:
            raise ValueError(f"{name} is {actual[1]}{actual[0]}, not {np.dtype(dtype)}{shape}")
        out = np.empty(shape, dtype) if out is None else out
        flat = out.reshape(-1)
        for start in range(0, len(flat), CHUNK_SIZE):  # so a replay buffer is never in memory twice
            chunk = flat[start : start + CHUNK_SIZE]
            chunk.data.cast("B")[:] = file.read(chunk.nbytes)
            if not np.isfinite(chunk).all():
                raise ValueError(f"{name} contains NaN or infinity")
        return out

    def read_bytes(self, name: str) -> bytes:
        if name in self.migrated_arrays:
            return self.migrated_arrays[name]().tobytes()
        return self.read_stored_array(name, self.open_array(name)[1], np.uint8).tobytes()


def make_format_error(path: Path) -> UserError:
    return UserError(
        f"{path} is not an nprl file; pass a run directory, agent.npz or checkpoint.npz"
    )


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Any exception while the caller interprets the file is reported as corruption."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    if not b"PK\x03\x04".startswith(magic):
        raise make_format_error(path)
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is truncated; copy or download it again")
    try:
        with zipfile.ZipFile(path) as zip_file:
            # Compressed members could expand without bound, and nprl writes none.
            if any(member.compress_type != zipfile.ZIP_STORED for member in zip_file.infolist()):
                raise make_format_error(path)
            yield Archive(path, zip_file)
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{path} is corrupt ({format_exception(error)}); use another copy of it"
        ) from error
