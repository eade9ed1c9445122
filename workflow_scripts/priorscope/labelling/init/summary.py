"""What `init` read, in a few lines. The counts are those of the dataset as later commands will load it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from priorscope.common.errors import counted, listing, quoted
from priorscope.labelling.init.starter import Starter
from priorscope.labelling.questions import names

ACCENTED_WORD = r"[A-Za-z]{0,15}[^\x00-\x7f]\S{0,15}"
KINDS = {"single": "one class each", "ordinal": "on a scale", "sets": "a set of labels each"}


def summary(starter: Starter) -> Iterator[str]:
    entry, frame, record = starter.entry, starter.rows.frame, starter.rows.record
    files, texts = entry.files["train"], frame["text"]
    parts = names(filter(None, (file.get("sheet", file.get("member")) for file in files)))
    code_page = re.sub("^utf.*", "", files[0].get("encoding", ""))
    yield f"File:       {files[0]['path']}{parts and f', {parts}'}"
    if code_page:
        found = (re.search(ACCENTED_WORD, text) for text in chain(record.labels, texts))
        words = list(dict.fromkeys(word[0] for word in islice(filter(None, found), 3)))
        shown = f", which gives {names(words)}" if words else ""
        yield f"Encoding:   {code_page}{shown}. If accents look wrong, name another with --encoding, such as cp1252."
    yield f"Text:       {names(entry.text)}, such as {quoted(texts.iloc[0])}"
    rows = counted(len(frame), "row")
    if entry.names_annotators:
        rows = f"{counted(len(frame), 'judgement')} of {counted(frame['key'].nunique(), 'text')}"
    yield f"Label:      {names(entry.labels)}; {rows}, {KINDS[record.scale]}"
    masks = frame["labels"].to_numpy() if "labels" in frame else None
    counts = {
        name: int((frame["label"] == place if masks is None else masks >> place & 1).sum())
        for place, name in enumerate(record.labels)
    }
    yield f"Classes:    {_counts(counts if record.ordinal else dict(Counter(counts).most_common()))}"
    yield f"Annotators: {_counts(frame['annotator'].value_counts().to_dict()) if entry.names_annotators else 'none'}"
    left_out = [note for note in record.notes if "left out" in note.lower() or "no judgement;" in note]
    yield f"Left out:   {' '.join(re.sub('^(.*: l|L)eft out ', '', note) for note in left_out) or 'no row'}"
    yield from [f"Not read:   {names(entry.unread, 12)}"] if entry.unread else []
    yield from (f"Note: {note}" for note in starter.notes if note not in left_out)


def _counts(counts: dict[str, int]) -> str:
    shown = (name if name.isprintable() and len(name) < 60 else quoted(name[:50]) for name in counts)
    return listing((f"{name} ({count:,})" for name, count in zip(shown, counts.values(), strict=True)), 25)
