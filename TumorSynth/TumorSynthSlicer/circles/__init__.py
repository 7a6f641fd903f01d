"""The circles that the user places and drags."""
