"""Writing files so that an interruption leaves the old content or the new, never a part."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the target's does, since writers choose their format by it.
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: object) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def file_stem(name: str) -> str:
    """A user's text as one file name. Characters that file systems reserve are percent-encoded."""
    return "".join(quote(c, safe="") if c in '%/\\:*?"<>|' or not c.isprintable() else c for c in name)
