"""`python -m esharp`."""

from esharp.cli.main import main

main()
