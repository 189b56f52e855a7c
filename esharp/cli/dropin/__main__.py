"""`python -m esharp.cli.dropin`."""

from esharp.cli.dropin.main import main

main()
