"""The sections of our guide and of the language reference that the project's Python ships, and a search of them."""

import keyword
import math
import re
from collections import Counter
from pathlib import Path

from langdebug.agents.code.backends.names import project_symbols
from langdebug.agents.code.backends.type_server import open_type_server
from langdebug.agents.code.documents import SearchResult, SearchResults, Section
from langdebug.agents.code.project import Project
from langdebug.protocol.errors import ProtocolError, suggest

_GUIDE = Path(__file__).parents[2] / "guide.md"
_RESULTS = 5
_LONGEST_EXCERPT = 200
_MAX_WORDS = 12
_KEYWORD_TOPICS = {"def": "function", "elif": "if", "except": "try", "finally": "try", "from": "import", "as": "with"}
_KEYWORD_TOPICS |= {"is": "comparisons", "and": "booleans", "or": "booleans", "not": "booleans"}


def section(project: Project, name: str) -> Section | None:
    """The section that `guide:TITLE`, `reference:TOPIC` or a keyword names; None for any other kind of name."""
    if keyword.iskeyword(name) and name.islower():
        name = f"reference:{_KEYWORD_TOPICS.get(name, name)}"
    if not re.fullmatch(r"(guide|reference):[\w-]*", name):
        return None
    sections = _guide() if name.startswith("guide:") else _reference(project)
    if name not in sections:
        hint = suggest(name, sections, "Find sections with `doc --search WORDS`.")
        raise ProtocolError("no_such_name", f"There is no section `{name[:80]}`.", hint)
    return Section(name, sections[name].strip())


def search(project: Project, query: str) -> SearchResults:
    """The project's definitions and the manuals' sections that best match the words."""
    words = list(dict.fromkeys(_stems(query)))[:_MAX_WORDS]
    if not words:
        raise ProtocolError("bad_request", "There are no words to search for.", "For example `context manager`.")
    results = _names(project, query, words)
    for sections in (_guide(), _reference(project)):
        results += [SearchResult(name, _excerpt(sections[name], words)) for name in _ranked(sections, words)]
    return SearchResults(results)


def _names(project: Project, query: str, words: list[str]) -> list[SearchResult]:
    with open_type_server(project, project.folder) as server:
        symbols = project_symbols(server, max(words, key=len))
    matching = [each for each in symbols if all(word in each.name.lower() for word in words)]
    matching.sort(key=lambda each: (each.name != query, len(each.name), each.location.uri))
    return [
        SearchResult(each.name, file=project.name(each.location.path), line=each.location.range.span.line)
        for each in matching[:_RESULTS]
    ]


def _guide() -> dict[str, str]:
    sections: dict[str, str] = {}
    name, fenced = "guide:", False
    for line in _GUIDE.read_text(encoding="utf-8").splitlines(keepends=True):
        fenced ^= line.startswith("```")
        if not fenced and re.match(r"#+ ", line):
            name = "guide:" + "-".join(re.findall(r"\w+", line.lower()))
        sections[name] = sections.get(name, "") + line
    return sections


def _reference(project: Project) -> dict[str, str]:
    return {f"reference:{name}": text for name, text in project.ask_interpreter("topics", dict[str, str]).items()}


def _stems(text: str) -> list[str]:
    return [re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word) for word in re.findall(r"[^\W_]+", text.lower())]


def _ranked(sections: dict[str, str], words: list[str]) -> list[str]:
    """The best sections by BM25, with the title's words counted more, among those with over half of the words."""
    counts = {name: Counter(_stems(text) + 5 * _stems(text.partition("\n")[0])) for name, text in sections.items()}
    average = sum(count.total() for count in counts.values()) / max(len(counts), 1)
    rarity = {word: math.log(1 + len(counts) / (1 + sum(word in each for each in counts.values()))) for word in words}

    def score(name: str) -> float:
        damping = 0.3 + 0.9 * counts[name].total() / average
        return sum(rarity[word] * counts[name][word] / (counts[name][word] + damping) for word in words)

    matching = [name for name in sections if 2 * sum(word in counts[name] for word in words) > len(words)]
    return sorted(matching, key=score, reverse=True)[:_RESULTS]


def _excerpt(text: str, words: list[str]) -> str:
    """The first sentence with the most of the words."""
    body = re.sub(r"(?m)^#+ .*$|^.*\n[*=~^-]{3,}$|^```.*$", "", text)
    sentences = [" ".join(each.split()) for each in re.split(r"(?<=\.)\s+|\n\n|\n(?=[|-] )", body) if each.strip()]
    best = max(sentences, key=lambda sentence: len(set(words) & set(_stems(sentence))), default="")
    return best if len(best) <= _LONGEST_EXCERPT else best[:_LONGEST_EXCERPT] + "…"
