"""Scores a segmenter's label maps against a data set, lesion by lesion."""
