"""Public data files: read from the data directory, or downloaded to it and verified."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from thesis_ae.errors import UserError
from thesis_ae.system.paths import get_data_directory


def fetch_file(dataset: str, name: str, urls: Mapping[str, Sequence[str]], known_hash: str) -> Path:
    """Return the path of the file `name`. `urls` maps each of the data set's files to its URLs."""
    if path := _find_file(dataset, name):
        return path
    import pooch  # slow to import, and needed once

    directory = get_data_directory() / dataset
    downloader = pooch.HTTPDownloader(timeout=15)
    for url in urls[name]:
        try:
            return Path(pooch.retrieve(url, known_hash, name, directory, downloader=downloader))
        except OSError as error:
            cause = error.strerror or type(error).__name__  # strerror is set for a full disk
        except ValueError:
            cause = "it did not match its checksum"
    required_files = ", ".join(f"{entry} ({file_urls[0]})" for entry, file_urls in urls.items())
    raise UserError(
        f"{dataset}'s {name} is missing and could not be downloaded ({cause}). "
        f"Put {required_files} "
        f"in {directory}, or set THESIS_AE_DATA to the directory that contains {dataset}/."
    )


def make_invalid_file_error(path: Path, problem: str) -> UserError:
    return UserError(f"{path} {problem}. Replace it, or delete it to have it downloaded again.")


def _find_file(dataset: str, name: str) -> Path | None:
    """Return the file's path, also if a browser or an archive tool has decompressed it."""
    spellings = (name, name.replace("-idx", ".idx"))
    names = {entry.removesuffix(suffix) for entry in spellings for suffix in ("", ".gz")}
    top_level = sorted(get_data_directory().glob("*"))
    nested = [
        path for entry in top_level if entry.name.lower() == dataset for path in entry.glob("*")
    ]
    return next((p for p in (*nested, *top_level) if p.name.lower() in names and p.is_file()), None)
