"""The `vine-seg` command. A subcommand imports its workflow late, so `--help` is quick."""
