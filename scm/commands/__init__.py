"""The subcommands of `scm`. Each parses, calls the library and prints."""
