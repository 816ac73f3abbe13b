"""Running agents on environments, and storing, analyzing and reporting the results.

A module imports only from earlier layers, in this order: `toml`, `trial_spec`, `study`, `storage`,
`analysis`, `execution`, `agent_check`, `reports`, `leaderboard`.
"""
