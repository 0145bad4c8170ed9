"""`python -m tierbench` is `bench`."""

from tierbench.cli.main import main

main()
