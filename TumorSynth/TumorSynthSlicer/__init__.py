"""TumorSynth in Slicer's scene. Only the `panel` package uses Qt, and nothing here imports torch."""
