"""The command line. So that `--help` is quick, a command's module is imported only when it runs."""
