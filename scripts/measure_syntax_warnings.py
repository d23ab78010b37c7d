"""Measures the syntax warnings on real code: how often they are false, and how much they catch.

    python scripts/measure_syntax_warnings.py OLD NEW [OLD NEW ...]

Each pair is the folders of two releases of a project. A file that differs between them is a valid
edit, and its later version is also tried as a new file. A breakage is one bracket, quote or indent
taken out of such a file, at a place that Pygments picks with a seeded draw.

The language's own tool is the judge of what is valid, so gofmt, rustfmt, ruby, bash and esbuild
must be on PATH, and this should run on the latest Python. Java, C and C++ have no judge: their
released files count as valid, and every breakage as broken.
"""

import argparse
import json
import random
import subprocess
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import tomllib
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String

from toolroll import _native

LANGUAGES = {
    "Python": ".py .pyi",
    "JavaScript": ".js .mjs .cjs .jsx",
    "TypeScript": ".ts .tsx",
    "JSON": ".json",
    "notebooks": ".ipynb",
    "TOML": ".toml",
    "Go": ".go",
    "Rust": ".rs",
    "Java": ".java",
    "Ruby": ".rb",
    "shell": ".sh .bash",
    "C, C++": ".c .h .cc .cpp",
}
LANGUAGE_OF = {suffix: name for name, suffixes in LANGUAGES.items() for suffix in suffixes.split()}
COMMANDS = {
    ".go": "gofmt -e",
    ".rs": "rustfmt --edition 2021",
    ".rb": "ruby --disable-gems -c",
    **dict.fromkeys([".sh", ".bash"], "bash -O extglob -n"),
    **dict.fromkeys([".js", ".mjs", ".cjs", ".jsx"], "esbuild --loader=jsx"),
    ".ts": "esbuild --loader=ts",
    ".tsx": "esbuild --loader=tsx",
}
PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys([".py", ".pyi"], lambda text: compile(text, "", "exec", dont_inherit=True)),
    **dict.fromkeys([".json", ".ipynb"], json.loads),
    ".toml": tomllib.loads,
}
# Pygments is slow, so breakages are drawn from files of up to this size.
MAX_BROKEN_FILE_CHARS = 30_000
# A warning this many lines from a breakage, or fewer, counts as well placed.
NEAR_LINES = 3


def is_valid(path: Path, text: str) -> bool | None:
    """What the language's own tool says of `text`, or None if it has none."""
    if command := COMMANDS.get(path.suffix):
        judged = subprocess.run(command.split(), input=text.encode(), capture_output=True)
        # For an error within `[[ ]]`, bash complains and yet exits with 0.
        return judged.returncode == 0 and not (command.startswith("bash") and judged.stderr)
    if path.suffix not in PARSERS:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            PARSERS[path.suffix](text)
    except (SyntaxError, ValueError):
        return False
    return True


def read(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def check(path: Path, old: str, new: str) -> _native.SyntaxCheck:
    return _native.check_syntax(str(path), old, new, None)


def measure_valid(path: Path, old: str | None, counts: Counter[str]) -> bool:
    """Counts the file as new, and as an edit of `old`. Returns whether it passed the check."""
    new = read(path)
    as_new = check(path, "", new)
    if as_new.unchecked:
        counts["unchecked"] += 1
        print(f"unchecked: {path}: {as_new.unchecked}")
        return False
    if as_new.errors and is_valid(path, new) is False:
        return False
    counts["files"] += 1
    counts["files warned"] += bool(as_new.errors)
    if as_new.errors:
        print(f"false, as a new file: {path}: {as_new.errors[0]}")
    if old is not None and old != new:
        counts["edits"] += 1
        if errors := check(path, old, new).errors:
            counts["edits warned"] += 1
            print(f"false, as an edit: {path}: {errors[0]}")
    return not as_new.errors


def places(path: Path, text: str) -> dict[str, list[tuple[int, int]]]:
    """The spans of `text` that a breakage may take out, by kind."""
    found = defaultdict(list)
    lexer = get_lexer_for_filename("a.json" if path.suffix == ".ipynb" else path.name)
    for start, token, value in lexer.get_tokens_unprocessed(text):
        if token in Comment or not value:
            continue
        ends = {start, start + len(value) - 1}
        found["quote"] += [(at, at + 1) for at in sorted(ends) if text[at] in "\"'`"]
        if token in String:
            continue
        if not value.strip("()[]{};,"):
            found["bracket"] += [
                (start + i, start + i + 1) for i, c in enumerate(value) if c not in ";,"
            ]
        if path.suffix == ".py" and not value.strip(" ") and text[start - 1 : start] == "\n":
            found["indent"].append((start, start + min(len(value), 4)))
    return {kind: spans for kind, spans in found.items() if spans}


def breakages(paths: list[Path], draw: random.Random) -> Iterator[tuple[Path, str, str, int]]:
    """Files with their text, the text with one thing lost, and the line that it was lost from."""
    for path in draw.choices(paths, k=5000):
        text = read(path)
        if len(text) > MAX_BROKEN_FILE_CHARS or not (spans := places(path, text)):
            continue
        for kind in sorted(spans):
            start, end = draw.choice(spans[kind])
            yield path, text, text[:start] + text[end:], text.count("\n", 0, start) + 1


def measure_broken(paths: list[Path], wanted: int, seed: int, counts: Counter[str]) -> None:
    for path, text, broken, line in breakages(paths, random.Random(seed)):
        errors = check(path, text, broken).errors
        if is_valid(path, broken):
            if errors:
                print(f"warned, though the judge accepts it: {path}:{line}: {errors[0]}")
            continue
        if not errors and is_valid(path, text) is False:
            continue
        counts["breakages"] += 1
        counts["caught"] += bool(errors)
        counts["near"] += bool(errors) and abs(errors[0][0] - line) <= NEAR_LINES
        if not errors:
            print(f"missed: {path}:{line}: {broken.split(chr(10))[line - 1].strip()[:80]}")
        if counts["breakages"] == wanted:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="OLD NEW")
    parser.add_argument("--breakages", type=int, default=200, help="for each language")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    passed = defaultdict(list)
    for old_root, new_root in zip(args.folders[::2], args.folders[1::2], strict=True):
        for path in sorted(new_root.rglob("*")):
            language = LANGUAGE_OF.get(path.suffix)
            if not language or not path.is_file() or "site-packages" in path.parts:
                continue
            old = old_root / path.relative_to(new_root)
            if measure_valid(path, read(old) if old.is_file() else None, counts[language]):
                passed[language].append(path)
    for language, paths in passed.items():
        if args.breakages:
            measure_broken(paths, args.breakages, args.seed, counts[language])

    columns = ["edits", "edits warned", "files", "files warned", "unchecked"]
    columns += ["breakages", "caught", "near"]
    print("| language |", " | ".join(columns), "|")
    rows = {language: counts[language] for language in LANGUAGES if counts[language]}
    for name, row in {**rows, "all": sum(rows.values(), Counter())}.items():
        print(f"| {name} |", " | ".join(f"{row[column]:,}" for column in columns), "|")


if __name__ == "__main__":
    main()
