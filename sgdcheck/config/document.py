"""A YAML file as plain data, with the line of every value."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from sgdcheck.config.fields import fold
from sgdcheck.errors import InputError, Key

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 300_000

# Text even where it looks like a number, so that `name: 1e5` keeps its spelling.
_TEXT_KEYS = ("name", "description", "data")


@dataclass(frozen=True)
class Document:
    data: Any
    path: Path | None = None
    lines: dict[Key, int] = field(default_factory=dict)

    def line(self, key: Key) -> int | None:
        """The line of the key, or of the nearest enclosing one that the file has."""
        folded = tuple(fold(part) if isinstance(part, str) else part for part in key)
        prefixes = (folded[:length] for length in range(len(folded), -1, -1))
        return next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        fix = "Check the path, or write a config to start from with 'sgdcheck init'"
        raise InputError(f"cannot read it: {error.strerror}", fix=fix, path=path) from None
    if len(content) > MAX_BYTES:
        fix = "Move inline rows to a file, and name it with 'data'"
        raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes", fix=fix, path=path)
    return parse_document(content, path)


def parse_document(content: bytes | str, path: Path | None = None) -> Document:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(content)
    except MarkedYAMLError as error:
        raise _syntax_error(error, path) from None
    except (YAMLError, AssertionError) as error:
        cause = f"not readable as YAML: {str(error).splitlines()[0]}"
        raise InputError(cause, fix="Save it as UTF-8 text", path=path) from None
    if root is None:
        raise InputError("the file is empty", fix="'sgdcheck init' writes one", path=path, line=1)
    walker = _Walker(path)
    return Document(walker.value(root, (), root.start_mark.line + 1), path, walker.lines)


def _syntax_error(error: MarkedYAMLError, path: Path | None) -> InputError:
    problem = str(error.problem)
    unclosed = error.context_mark is not None and "block" not in str(error.context)
    mark = error.context_mark if unclosed else error.problem_mark
    if isinstance(error, MaxDepthExceededError):
        cause, fix = f"nested deeper than the limit of {MAX_DEPTH}", None
    elif "'\\t'" in problem:
        cause, fix = "YAML allows no tab here", "Indent with spaces"
    elif "single document" in str(error.context):
        mark = error.problem_mark
        cause, fix = "a second document starts here", "List the experiments under 'experiments'"
    else:
        cause = f"not valid YAML: {problem}"
        fix = "Check the indentation, the brackets and the space after each colon"
    return InputError(cause, fix=fix, path=path, line=mark and mark.line + 1)


class _Walker:
    """Expands aliases under a budget, which is what stops an alias bomb."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.lines: dict[Key, int] = {}
        self.budget = MAX_VALUES

    def value(self, node: Node, key: Key, line: int) -> Any:
        self._spend(len(key), line)
        self.lines[key] = line
        if isinstance(node, ScalarNode):
            return self._scalar(node, key, line)
        if isinstance(node, MappingNode):
            return {
                name: self.value(child, (*key, fold(name)), child_line)
                for name, (child, child_line) in self._entries(node, len(key)).items()
            }
        return [
            self.value(child, (*key, index), child.start_mark.line + 1)
            for index, child in enumerate(node.value)
        ]

    def _spend(self, depth: int, line: int) -> None:
        self.budget -= 1
        if self.budget < 0:
            cause = f"with its aliases expanded, it passes the limit of {MAX_VALUES:,} values"
            raise self._error(cause, "Use fewer aliases, or move rows to a data file", line)
        if depth > MAX_DEPTH:
            fix = "An alias may not refer to a value that holds it"
            raise self._error(f"nested deeper than the limit of {MAX_DEPTH}", fix, line)

    def _entries(self, node: MappingNode, depth: int) -> dict[str, tuple[Node, int]]:
        own: dict[str, tuple[Node, int]] = {}
        merged: dict[str, tuple[Node, int]] = {}
        for name, child in node.value:
            line = name.start_mark.line + 1
            self._spend(depth, line)
            if not isinstance(name, ScalarNode):
                raise self._error("a key must be a word", "Check the brackets", line)
            if str(name.tag).endswith(":merge"):
                for source in child.value if isinstance(child, SequenceNode) else [child]:
                    if not isinstance(source, MappingNode):
                        raise self._error("'<<' merges only mappings", None, line)
                    merged = self._entries(source, depth + 1) | merged
            elif name.value in own:
                fix = f"It is also on line {own[name.value][1]}; keep one"
                raise self._error(f"duplicate key '{name.value}'", fix, line)
            else:
                own[name.value] = (child, line)
        return merged | own

    def _scalar(self, node: ScalarNode, key: Key, line: int) -> Any:
        kind, text = str(node.tag).removeprefix("tag:yaml.org,2002:"), node.value
        if kind == "null":
            return None
        if kind in ("str", "timestamp", "value", "merge") or (key and key[-1] in _TEXT_KEYS):
            return text
        if kind == "bool":
            return text.lower() == "true"
        if kind not in ("int", "float"):
            raise self._error(f"the tag '{node.tag}' has no meaning here", "Remove it", line)
        try:
            return int(text) if kind == "int" else float(text)
        except ValueError:
            # Hexadecimal, .inf and the like: the field that wants a number says what is wrong.
            return text

    def _error(self, cause: str, fix: str | None, line: int) -> InputError:
        return InputError(cause, fix=fix, path=self.path, line=line)
