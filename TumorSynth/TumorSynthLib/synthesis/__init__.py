"""From a scan and tumors to a result, by any method."""
