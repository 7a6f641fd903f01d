"""Model files, and those that ship with the package."""
