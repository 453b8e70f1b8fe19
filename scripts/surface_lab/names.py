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
    ("histogram algorithm", "histogram/src/algorithm.rs", r"fn name.*?\n    }", WORDS),
    (
        "term of the catalogue",
        "sources/src/knowledge/vocabulary.rs",
        r'terms!\("urn:pampero:".*?\);',
        rf"[A-Z] {WORDS}",
    ),
    ("variable", "local/src/logging.rs", r".+", rf"env::var\({WORDS}"),
    ("message of the protos in --json", "proto/build.rs", r"let shown_as_json.*?\];", WORDS),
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
SERIALIZED = re.compile(r"derive\([^)]*\bSerialize\b([^{]*?)(?:struct|enum) (\w+)[^{;]*\{(.*?)\n}", re.DOTALL)
MEMBER = re.compile(r"^(?:    #\[serde\((.*)\)\]\n)?    (?:pub )?(\w+)\b", re.MULTILINE)
RENAMING = re.compile(r'rename(?:_all)? = "[^"]+"|flatten|^skip$')


def source(files: str) -> str:
    return "\n".join(path.read_text() for path in sorted(Path("crates").glob(files)))


def lines() -> Iterator[str]:
    for title, files, part, one in TABLES:
        for found in re.finditer(one, "\n".join(re.findall(part, source(files), re.DOTALL))):
            yield f"{title}: {' '.join(found.groups())}"
    for of_type, name, body in SERIALIZED.findall("\n".join(map(source, PRINTED))):
        for of_member, member in MEMBER.findall(body):
            renamings = RENAMING.findall(of_type) + RENAMING.findall(of_member)
            yield ", ".join([f"{name} in --json: {member}", *renamings])
