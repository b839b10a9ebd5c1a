"""Training runs on the papers' data sets: specifications, records and executors."""
