"""How large a file and its parts may be. docs/reference/limits.md is written from these."""

from priorscope.common.errors import PriorscopeError

MOST_BYTES = 4 << 30  # in a file, or in the values that it decodes to
MOST_DECOMPRESSED_BYTES = 500_000_000  # from gzip, bzip2 and xz, which do not state their size beforehand
MOST_CHARACTERS = 1_000_000  # in one cell
MOST_COLUMNS = 100_000
MOST_ROWS = 100_000_000
MOST_EXPANSION = 100  # tables of real text expand up to about 20 times
SMALL_ARCHIVE_BYTES = 200_000_000  # what stays below this may expand any number of times
SMALL_WORKBOOK_BYTES = 20_000_000  # lower, because a workbook's XML is slow to parse


def check_count(name: str, count: int, most: int, unit: str) -> None:
    if count > most:
        raise PriorscopeError(f"{name} has {count:,} {unit}, and the limit is {most:,}. Use a part of it.")


def check_expansion(name: str, packed: int, unpacked: int, small: int = SMALL_ARCHIVE_BYTES) -> None:
    check_count(name, unpacked, MOST_BYTES, "bytes")
    if unpacked > max(small, MOST_EXPANSION * packed):
        raise PriorscopeError(
            f"{name} expands from {packed:,} bytes to {unpacked:,} or more, and the limit is {MOST_EXPANSION} times "
            "its size. If it is meant to, save it as a plain CSV file."
        )
