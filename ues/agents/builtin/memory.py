"""Notes that outlast a run: a Markdown file for each topic, in the workspace."""

import re
from contextlib import suppress

from ues.agents.builtin.files import Files
from ues.agents.builtin.tool import ToolError
from ues.errors import suggestion

FOLDER = ".ues-memory"
MAX_MATCHES = 40
_LISTED_TOPICS = 40
_TOPIC = re.compile(r"\w[\w.-]{0,79}")


class Memory:
    def __init__(self, files: Files) -> None:
        self._files = files

    def topics(self) -> list[str]:
        try:
            folder = self._files.locate(FOLDER)
        except ToolError:
            return []
        return sorted(file.stem for file in folder.glob("*.md") if _TOPIC.fullmatch(file.stem))

    def listing(self) -> str:
        topics = self.topics()
        more = ", ..." if len(topics) > _LISTED_TOPICS else ""
        return f"Topics in memory: {', '.join(topics[:_LISTED_TOPICS]) or 'none'}{more}."

    def read(self, topic: str) -> str:
        topic = self._named(topic)
        if topic not in (topics := self.topics()):
            raise ToolError(f"no topic {topic}{suggestion(topic, topics)}. {self.listing()}")
        return self._files.text(_file(topic))

    def write(self, topic: str, content: str) -> str:
        """Adds, so that a model which has not read a topic cannot wipe it."""
        topic = self._named(topic)
        if not (note := content.strip()):
            raise ToolError("content is empty")
        known = self.read(topic).rstrip() if topic in self.topics() else ""
        if f"\n{note}\n" not in f"\n{known}\n":
            self._files.write(_file(topic), f"{known}\n{note}\n".lstrip("\n"))
        return f"saved in {_file(topic)}"

    def search(self, query: str) -> str:
        """The lines that hold most of the query's words; a topic's name counts for its lines."""
        words = set(re.findall(r"\w+", query.casefold()))
        lines: list[str] = []
        for topic in self.topics():
            with suppress(ToolError):
                text = self._files.text(_file(topic))
                lines += [f"{topic}: {line}" for line in text.splitlines() if line.strip()]
        scores = {line: sum(word in line.casefold() for word in words) for line in lines}
        best = sorted(filter(scores.get, scores), key=lambda line: -scores[line])
        return "\n".join(best[:MAX_MATCHES]) or f"No match. {self.listing()}"

    def _named(self, topic: str) -> str:
        name = "-".join(topic.removeprefix(f"{FOLDER}/").removesuffix(".md").split())
        if not _TOPIC.fullmatch(name):
            raise ToolError("a topic is a short name of letters, digits and hyphens")
        return next((each for each in self.topics() if each.casefold() == name.casefold()), name)


def _file(topic: str) -> str:
    return f"{FOLDER}/{topic}.md"
