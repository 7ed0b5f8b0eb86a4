"""Arrays in, Matplotlib figures out. Each function returns its figure, and shows nothing."""
