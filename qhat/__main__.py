"""`python -m qhat`."""

from qhat.cli.main import main

main()
