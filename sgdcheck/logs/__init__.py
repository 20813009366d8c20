"""`sgdcheck fit`: verdicts on curves that another program logged."""
