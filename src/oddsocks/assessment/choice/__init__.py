"""The steps of `compare`: pilots, neighbours, a regression, a check, and the confusion table."""
