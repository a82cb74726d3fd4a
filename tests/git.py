"""git for throw-away repositories, whatever the user's own settings are."""

import subprocess

_SETTINGS = (
    "user.name=test",
    "user.email=test@example.com",
    "core.excludesFile=",
    "commit.gpgSign=false",
)


def git_in(folder, *arguments):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, text=True)
