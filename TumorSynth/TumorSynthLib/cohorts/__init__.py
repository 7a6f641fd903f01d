"""Folders of scans that are read, and data sets that are written."""
