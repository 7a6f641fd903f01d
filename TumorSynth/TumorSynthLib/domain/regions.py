"""The regions of the brain that a tumor can lie in, and the spaces that a scan can."""

LOBES = ("frontal", "temporal", "parietal", "occipital")
REGIONS = (*LOBES, "deep", "cerebellum", "brainstem")
SPACES = ("native", "brats")
