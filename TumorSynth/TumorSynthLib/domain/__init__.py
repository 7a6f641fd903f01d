"""The project's plain values. Nothing here imports torch."""
