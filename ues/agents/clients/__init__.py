"""A module for each agent client: how to launch it, and how to read what it prints."""
