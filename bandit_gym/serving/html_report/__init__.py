"""The HTML report on a deployed agent: statistics, chart geometry, wording and a template."""
