"""One module a subcommand.

Its docstring is the help, `add_arguments(parser)` declares the options and `run(args)` returns the exit status.
Anything slow to import is imported inside `run`, so that `--help` answers at once.
"""
