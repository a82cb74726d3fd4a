"""Readers for the files of ocskill, the Node tool that UES replaces."""
