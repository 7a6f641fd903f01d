"""The default method: circles -> core -> edema -> a draft in all contrasts -> paint network -> scanner."""
