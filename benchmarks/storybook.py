"""Check a real Storybook build: sound stories pass, and each kind of broken one fails.

Usage: python benchmarks/storybook.py FOLDER
Needs the `browser` extra and npm. FOLDER keeps the packages between runs.
"""

import json
import subprocess
import sys
from pathlib import Path, PurePosixPath

from ues import Project
from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.browser.storybook import stories_of
from ues.browser.visual import Visual
from ues.visual.baselines import Baselines

PACKAGES = {"storybook": "10.6.11", "@storybook/html-vite": "10.6.11", "vite": "8.4.6"}
MAIN = {
    "framework": "@storybook/html-vite",
    "stories": ["../*.stories.js"],
    "core": {"disableTelemetry": True},
}
STORIES = """
import { expect } from "storybook/test";
const button = (text) => `<button onclick="this.innerText = 'Added'">${text}</button>`;
const pause = () => new Promise((done) => setTimeout(done, 300));
const clicks = (wanted) => async ({ canvas, userEvent }) => {
  await pause();
  await userEvent.click(canvas.getByRole("button"));
  await expect(canvas.getByRole("button")).toHaveTextContent(wanted);
};
export default { title: "Button", render: () => button("Add") };
export const Same = {};
export const Plays = { play: clicks("Added") };
export const Changed = { render: () => button(BROKEN ? "Add!" : "Add") };
export const Throws = { render: () => button(BROKEN ? null.text : "Add") };
export const Fails = { play: clicks(BROKEN ? "Removed" : "Added") };
"""
EXPECTED = {
    "button--same": [],
    "button--plays": [],
    "button--changed": ["pixels.changed"],
    "button--throws": ["story.error"],
    "button--fails": ["story.error"],
}


def findings(folder, browser, *, broken):
    """Builds the stories, and checks each. The sound build writes the baselines."""
    (folder / "button.stories.js").write_text(f"const BROKEN = {json.dumps(broken)};{STORIES}")
    subprocess.run(["npx", "storybook", "build", "--quiet"], cwd=folder, check=True)
    baselines = Baselines(Project(folder), PurePosixPath("benchmark"), not broken)
    visual = Visual(baselines, lambda: browser, BrowserSettings())
    return {
        story.id: [finding.key for finding in visual.check_story(story).findings]
        for story in stories_of(folder / "storybook-static")
    }


def main():
    folder = Path(sys.argv[1]).resolve()
    (folder / ".storybook").mkdir(parents=True, exist_ok=True)
    (folder / ".storybook" / "main.js").write_text(f"export default {json.dumps(MAIN)};")
    (folder / "package.json").write_text(json.dumps({"type": "module", "dependencies": PACKAGES}))
    subprocess.run(["npm", "install"], cwd=folder, check=True)
    with chromium(BrowserSettings()) as browser:
        sound, broken = (findings(folder, browser, broken=flag) for flag in (False, True))
    print(f"sound: {sound}\nbroken: {broken}")
    sys.exit(any(sound.values()) or broken != EXPECTED)


if __name__ == "__main__":
    main()
