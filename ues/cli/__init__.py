"""The command line: each module parses its arguments, calls the runtime and prints."""
