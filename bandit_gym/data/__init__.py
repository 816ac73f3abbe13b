"""Reading logged data: `reading.read_log` runs the pipeline from a file to a dataset.

A module imports only from earlier layers: `parsing`, `io`, `labels`, `type_inference`, `encoding`,
`schema`, `reading`, `described_log`, `diagnostics`.
"""
