"""`python -m fuseproof` is the `fuseproof` command."""

from fuseproof.launcher import main

if __name__ == "__main__":
    main()
