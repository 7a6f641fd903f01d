"""The MRI contrasts, in the channel order of every network."""

CONTRASTS = ("flair", "t1", "t1c", "t2")
CONTRAST_TITLES = {"flair": "FLAIR", "t1": "T1", "t1c": "T1c", "t2": "T2"}
