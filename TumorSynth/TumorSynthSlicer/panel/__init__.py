"""The Qt side, which runs only in the Slicer application."""
