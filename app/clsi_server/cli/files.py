"""The files that a command is given."""

import gzip
import os
import shutil
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO, cast

from clsi_server.errors import InvalidInput, ServiceError
from clsi_server.formats.upload import GZIP_MAGIC, gzip_errors

# What the generators of manuals put beside the pages: assets, copies of the sources, and indexes.
_GENERATED = (
    *("_static", "_sources", "_modules", "_images", "_downloads", "node_modules", "_category_.json"),
    *("search_index.json", "search.html", "genindex*.html", "py-modindex.html", "bookindex.html", "404.html"),
)
_WEB_PAGES = ("html", "htm")
_OTHER_RENDERINGS = ("txt", "md", "rst", "pdf")


class File:
    """A file that opens from its start at each call, gunzipped if need be, and knows how far it has been read."""

    def __init__(self, path: Path, streams: ExitStack) -> None:
        self.path = path
        self._streams = streams  # closes each stream that was opened
        self._latest: BinaryIO | None = None

    def __call__(self) -> BinaryIO:
        self._latest = stream = self._streams.enter_context(self.path.open("rb"))
        return cast(BinaryIO, gzip.open(stream)) if stream.peek(2).startswith(GZIP_MAGIC) else stream

    def share_read(self) -> float:
        if self._latest is None or self._latest.closed:
            return 1.0
        return self._latest.tell() / max(self.path.stat().st_size, 1)


@contextmanager
def opened(path: Path) -> Iterator[File]:
    """The file, or standard input for `-`. A pipe is copied first, as files are read more than once."""
    try:
        with gzip_errors(), _seekable(path) as seekable, ExitStack() as streams:
            yield File(seekable, streams)
    except OSError as error:
        raise InvalidInput("unreadable_file", f"{error.strerror or error}.") from None


@contextmanager
def reading(path: Path) -> Iterator[File]:
    """`opened`, for a command that stops at a bad file: the error names it."""
    try:
        with opened(path) as file:
            yield file
    except ServiceError as error:
        raise InvalidInput(error.code, f"{path}: {error}") from None


@contextmanager
def _seekable(path: Path) -> Iterator[Path]:
    is_input = str(path) == "-"
    if not is_input and path.is_file():
        yield path
        return
    with NamedTemporaryFile() as copy, sys.stdin.buffer if is_input else path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


@dataclass(frozen=True)
class Found:
    """A path to import."""

    path: Path
    name: str  # from the folder that was given, with `/` between its parts
    in_folder: bool

    @property
    def extension(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix.lstrip(".")

    @property
    def stem(self) -> str:
        """The name without its extension."""
        return self.name.removesuffix(".gz").rpartition(".")[0]

    @property
    def size(self) -> int:
        return self.path.stat().st_size if os.path.isfile(self.path) else 0  # noqa: PTH113 (never raises)


def find_files(paths: Sequence[Path], exclude: Sequence[str] = (), *, sections: bool = False) -> list[Found]:
    """The files to read. In a folder, `exclude` leaves out what it matches, and `sections` what repeats a page."""
    if not sections:
        return [found for path in paths for found in _walk(path, exclude)]
    return [found for path in paths for found in _one_rendering(list(_walk(path, [*exclude, *_GENERATED])))]


def _one_rendering(files: list[Found]) -> list[Found]:
    """Without the sources and printouts that lie beside a web page of the same name, or a second name for a file."""
    pages = {found.stem for found in files if found.extension in _WEB_PAGES}
    originals = {os.path.realpath(found.path) for found in files if not found.path.is_symlink()}
    return [
        found
        for found in files
        if not (found.extension in _OTHER_RENDERINGS and found.stem in pages)
        and not (found.path.is_symlink() and os.path.realpath(found.path) in originals)
    ]


def _is_excluded(name: str, globs: Sequence[str]) -> bool:
    """A glob matches a file's or folder's own name, the end of its path or, if it starts with a slash, all of it."""
    paths = (f"/{name}" if glob.startswith("/") else name for glob in globs)
    ends = ("/".join(path.split("/")[-glob.count("/") - 1 :]) for path, glob in zip(paths, globs, strict=True))
    return any(map(fnmatchcase, ends, globs))


def _globs(folder: Path, exclude: Sequence[str]) -> Iterator[str]:
    """A shell completes a path with the folder before it, so that is read as a path from the folder too."""
    for glob in map(Path, exclude):
        yield _as_id(glob).removeprefix("**/").removesuffix("/**")
        for start in folder, folder.absolute():
            if start.parts and start in glob.parents:
                yield "/" + _as_id(glob.relative_to(start)).removesuffix("/**")


def _walk(path: Path, exclude: Sequence[str]) -> Iterator[Found]:
    """The path itself, or a folder's files in order, without hidden ones and Office's lock files."""
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        yield Found(path, _as_id(Path(path.name)), in_folder=False)
        return
    unlisted: list[OSError] = []
    globs = [".*", "~$*", *_globs(path, exclude)]

    def wanted(folder: str, names: list[str]) -> list[str]:
        return sorted(name for name in names if not _is_excluded(_as_id(Path(folder, name).relative_to(path)), globs))

    for folder, folders, names in os.walk(path, onerror=unlisted.append):
        folders[:] = wanted(folder, folders)
        # A link to a folder is not followed, as it may lead in a circle. It is listed with what was skipped.
        for name in wanted(folder, names + [name for name in folders if Path(folder, name).is_symlink()]):
            yield Found(Path(folder, name), _as_id(Path(folder, name).relative_to(path)), in_folder=True)
    # Opening such a folder as a file fails with the same cause, and so it is listed with the unreadable files.
    yield from (Found(Path(error.filename), "", in_folder=False) for error in unlisted)


def _as_id(relative: Path) -> str:
    """An id that is the same on every system: macOS decomposes accents, and a name's bytes need not be UTF-8."""
    return unicodedata.normalize("NFC", os.fsencode(relative.as_posix()).decode(errors="backslashreplace"))
