"""Trains, exports and evaluates TumorSynth's networks: `python -m TumorSynthTraining --help`."""
