"""`sgdcheck audit`: a ready config for one optimizer."""
