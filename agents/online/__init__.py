"""Online algorithms. Each treats an offline dataset as unbiased training data."""
