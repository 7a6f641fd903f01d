"""Finding, reading and writing the scene's nodes."""
