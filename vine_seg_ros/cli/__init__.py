"""The `vine-seg` command.

To add a subcommand, write a function here and list it in `main`. A parameter whose type is a
`Settings` class becomes flags. Import the implementation inside the function, so that `--help`
stays quick.
"""
