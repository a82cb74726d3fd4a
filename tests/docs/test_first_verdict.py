"""The README's first verdict is what the real client gives."""

from tests.docs.manual import PAGES
from tests.docs.projects import SKILLS
from tests.docs.reader import shows
from ues.agents.scripted.server import ScriptedModel
from ues.files import write_atomically


def test_the_readme_shows_real_output(installed_client, cli, tmp_path):
    blocks = list(PAGES[0].blocks)
    for path, text in (SKILLS | {each.title: each.text for each in blocks if each.title}).items():
        write_atomically(tmp_path / path, text)
    [(command, shown)] = next(each for each in blocks if each.language == "console").commands()

    with ScriptedModel([{"skill": "calendar"}]) as server:
        write_atomically(tmp_path / "ues.toml", installed_client("claude").settings(server.url))
        ran = cli(*command.split()[1:], "--text")
    assert ran.code == 1
    assert shows(ran.out, shown), ran.out
