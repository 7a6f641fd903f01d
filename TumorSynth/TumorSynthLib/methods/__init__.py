"""The ways of making a tumor, and what they share."""
