"""Every cap and deadline that a host can change."""

from dataclasses import dataclass

_MIB = 1024 * 1024
_MIN_OUTPUT_BYTES = 64
_MAX_VALUE = 2**62
_MAY_BE_ZERO = ("index_after_seconds", "index_memory_bytes", "index_watches")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Caps and deadlines, with units in their names. docs/limits.md describes each."""

    max_output_bytes: int = 50_000

    read_lines: int = 2000
    read_line_chars: int = 2000
    image_base64_bytes: int = 5_000_000
    image_side_pixels: int = 8000

    list_entries: int = 500
    glob_paths: int = 200
    grep_matches: int = 100
    grep_line_chars: int = 500
    search_seconds: float = 30.0

    index_after_seconds: float = 0.02
    index_memory_bytes: int = 2048 * _MIB
    index_watches: int = 1_000_000
    index_cache_bytes: int = 2048 * _MIB

    edit_file_bytes: int = 64 * _MIB

    bash_seconds: float = 120.0
    bash_max_seconds: float = 3600.0
    bash_lines: int = 2000
    bash_capture_bytes: int = 16 * _MIB
    bash_spill_bytes: int = 64 * _MIB
    kill_grace_seconds: float = 2.0
    max_jobs: int = 32

    fetch_seconds: float = 30.0
    fetch_max_seconds: float = 300.0
    fetch_bytes: int = 10 * _MIB
    fetch_redirects: int = 10

    remote_seconds: float = 30.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            kinds = (int, float) if name.endswith("_seconds") else (int,)
            if type(value) not in kinds:
                raise TypeError(f"Limits.{name} must be {kinds[-1].__name__}, not {value!r}")
            if not 0 <= value <= _MAX_VALUE or (value == 0 and name not in _MAY_BE_ZERO):
                raise ValueError(f"Limits.{name} must be positive and finite, not {value!r}")
        if self.max_output_bytes < _MIN_OUTPUT_BYTES:
            raise ValueError(f"Limits.max_output_bytes must be at least {_MIN_OUTPUT_BYTES}")


DEFAULT_LIMITS = Limits()
