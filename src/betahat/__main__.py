"""`python -m betahat`."""

from betahat.cli import main

main()
