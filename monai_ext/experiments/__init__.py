"""The experiments behind docs/results.md. Each takes a `Study` and returns tables, and may draw plots."""
