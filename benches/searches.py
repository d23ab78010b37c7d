"""Searches like those that coding agents make: read from a recording, or drawn from the tree."""

import json
import random
import re
from pathlib import Path

from benches import corpus

MODES = {"content": "content", "files_with_matches": "files", "count": "count"}
# The words of a name: `getHTTPPort` has three, and `sk_buff` two.
WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
PHRASE = re.compile(r"\b[a-z]{3,} [a-z]{2,} [a-z]{3,}\b")

# Each form's weight follows its share of recorded searches: a fifth are one name, a third have
# alternatives, a fifth have `.*`, and over a quarter look for a definition.
FORMS = {
    "{name}": 21,
    "{keyword} {name}": 15,
    "{keyword}.*{name}": 8,
    "{keyword} {name}|{keyword} {other}": 6,
    "{name}|{other}": 13,
    "{name}|{other}|{third}": 6,
    "{word}.*{second_word}|{name}": 8,
    "{word}.*{second_word}": 5,
    r"{name}\(": 6,
    r"\.{name}\b": 3,
    "{phrase}": 6,
    "{word}": 3,
}
KEYWORDS = ["struct", "class", "fn", "def", "function", "void", "int"]
SHARE_WITH_CONTEXT, SHARE_IGNORING_CASE = 0.27, 0.04


def recorded(path: Path, count: int, seed: int = 1) -> list[dict]:
    """A sample of a file that has the arguments of one Claude Code `Grep` call on each line."""
    calls = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    return [
        _of_whole_tree(call) for call in random.Random(seed).sample(calls, min(count, len(calls)))
    ]


def _of_whole_tree(call):
    """The grep tool's arguments for `call`, without its path, filters and limit."""
    around = call.get("-C", call.get("context", 0))
    args = {
        "pattern": call["pattern"],
        "mode": MODES[call.get("output_mode", "content")],
        "ignore_case": call.get("-i"),
        "multiline": call.get("multiline"),
        "before": call.get("-B", around),
        "after": call.get("-A", around),
    }
    return {name: value for name, value in args.items() if value}


def drawn(root: Path, paths, count: int, seed: int = 1) -> list[dict]:
    """Searches of the recorded shapes, for names, words and phrases of the tree itself."""
    chance = random.Random(seed)
    names = corpus.identifiers(root, paths, 3 * count, seed)
    words = [word for name in names for word in WORD.findall(name)]
    texts = ((root / path).read_text(errors="replace") for path in chance.choices(paths, k=200))
    phrases = [chance.choice(found) for text in texts if (found := PHRASE.findall(text))]
    searches = []
    for form in chance.choices(list(FORMS), list(FORMS.values()), k=count):
        pattern = form.format(
            name=names.pop(),
            other=names.pop(),
            third=names.pop(),
            keyword=chance.choice(KEYWORDS),
            word=chance.choice(words),
            second_word=chance.choice(words),
            # A generated tree has no prose.
            phrase=chance.choice(phrases) if phrases else " ".join(chance.choices(words, k=3)),
        )
        args = {"pattern": pattern}
        if chance.random() < SHARE_WITH_CONTEXT:
            args["after"] = chance.choice([2, 5, 10, 30])
        if chance.random() < SHARE_IGNORING_CASE:
            args["ignore_case"] = True
        searches.append(args)
    return searches
