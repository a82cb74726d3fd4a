"""The built-in agent: a tool loop on the context engine, for OpenAI-compatible endpoints."""
