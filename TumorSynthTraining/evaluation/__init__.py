"""Measures synthetic tumors against real ones."""
