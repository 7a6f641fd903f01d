"""`evaluate segmentation`: does added data make a segmenter better? The experiment of Kim et al.'s Table 4."""
