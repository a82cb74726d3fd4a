"""The OpenCode plugin: a JavaScript shim, and the Python process that decides for it."""
