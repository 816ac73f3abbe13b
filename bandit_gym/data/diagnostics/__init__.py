"""Coverage and covariate shift diagnostics of logged data, and their report."""
