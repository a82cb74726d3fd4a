"""A build hook that turns the README into the package's page on an index.

An index cannot follow relative links. They lead to the release's tag in the repository that
`project.urls` names, and are plain text while it names none.
"""

import re
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface

RELATIVE_LINK = re.compile(r"(!?)\[([^\]]*)\]\((?!https?://)([^)\s]+)\)")


class IndexPage(MetadataHookInterface):
    def update(self, metadata):
        repository = metadata.get("urls", {}).get("Repository")

        def rewritten(link):
            image, label, path = link.groups()
            if not repository:
                return f"{label} (`{path.partition('#')[0]}`)"
            view = "raw" if image else "blob"
            return f"{image}[{label}]({repository}/{view}/v{metadata['version']}/{path})"

        readme = Path(self.root, "README.md").read_text("utf-8")
        text = RELATIVE_LINK.sub(rewritten, readme)
        metadata["readme"] = {"content-type": "text/markdown", "text": text}
