"""The speed benchmark. Each part is a module whose `measure(options)` yields rows of the table."""
