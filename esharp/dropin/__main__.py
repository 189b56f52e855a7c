"""`python -m esharp.dropin`."""

from esharp.dropin.main import main

main()
