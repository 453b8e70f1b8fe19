"""The names that no help or schema lists, from the tables in their source."""

import re
from collections.abc import Iterator
from pathlib import Path

WORDS = r'"([^"]+)"'
# What they are, their files, the part of each that has them, and the pattern of one.
TABLES = [
    ("grouping", "spec/src/inputs.rs", r"const GROUPINGS.*?\];", WORDS),
    ("key of a test case", "spec/src/cases/file.rs", r"const CASE_KEYS.*?\];", WORDS),
    ("key of a test file", "spec/src/cases/file.rs", r"refuse_unknown_keys\(root.*?\]", WORDS),
    (
        "function",
        "expr/src/functions.rs",
        r"static FUNCTIONS.*?\n\];",
        rf"function\({WORDS}, (\d+\.\.=[^,]+)",
    ),
    ("role", "tls/src/identity.rs", r"Display for Role.*?\n}", WORDS),
    ("alias", "cli/src/*.rs", r"#\[(?:arg|command)\(.*?\)\]", f"alias = {WORDS}"),
    ("default of a topology", "topology/src/graph.rs", r"workers: 1,.*?conf:", r"(\w+): (.*),"),
    (
        "default of a topology",
        "topology/src/*.rs",
        r"const DEFAULT_(?:TIMEOUT|TRIES).*?;",
        r"(\w+): .* = (.*);",
    ),
    ("metric", "ui/src/prometheus/*.rs", r".+", rf"\b(counter|gauge|histogram)\(\s*{WORDS}"),
    ("label of a metric", "ui/src/prometheus/*.rs", r".+", rf"\.and\({WORDS}"),
    ("key in --json", "cli/src/**/*.rs", r"json!\(\{.*?\}\)", f"{WORDS}:"),
]
# The files whose types are printed by `--json`.
PRINTED = [
    "cli/src/**/*.rs",
    "monitor/src/view.rs",
    "monitor/src/why/mod.rs",
    "spec/src/cases/mod.rs",
    "spec/src/reference.rs",
    "topology/src/resources.rs",
    "topology/src/status.rs",
]
SERIALIZED = re.compile(r"derive\([^)]*\bSerialize\b[^{]*?(struct|enum) (\w+)[^{;]*\{(.*?)\n}", re.DOTALL)
MEMBER = re.compile(r"^    (?:pub )?(\w+)\b|^ *#\[serde\(((?:rename|flatten|skip\)).*)\]", re.MULTILINE)


def source(files: str) -> str:
    return "\n".join(path.read_text() for path in sorted(Path("crates").glob(files)))


def lines() -> Iterator[str]:
    for title, files, part, one in TABLES:
        for found in re.finditer(one, "\n".join(re.findall(part, source(files), re.DOTALL))):
            yield f"{title}: {' '.join(found.groups())}"
    for _, name, body in SERIALIZED.findall("\n".join(map(source, PRINTED))):
        yield from (f"{name} in --json: {''.join(member).rstrip(')')}" for member in MEMBER.findall(body))
