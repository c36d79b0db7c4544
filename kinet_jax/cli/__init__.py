"""The `kinet` command, one module a subcommand."""
