"""`python -m faultlens`, which is the same as the `faultlens` command."""

from faultlens.cli.main import main

if __name__ == "__main__":
    main()
