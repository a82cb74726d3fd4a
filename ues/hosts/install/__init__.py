"""Installs the catalog and the helper tools into agent clients, and takes them out again."""
