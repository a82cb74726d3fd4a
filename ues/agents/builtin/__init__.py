"""The built-in agent: a tool loop on the context engine."""
