"""Off-policy estimators and their nuisance models, on plain arrays. Imports only `core`."""
