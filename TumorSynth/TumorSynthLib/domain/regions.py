"""The regions of the brain that a tumor can lie in."""

LOBES = ("frontal", "temporal", "parietal", "occipital")
REGIONS = (*LOBES, "deep", "cerebellum", "brainstem")
