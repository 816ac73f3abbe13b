"""Building and running trials, in this process, in workers or on a cluster."""
