"""Finds scans by the names of files and folders."""
