"""`python -m kinet_jax` is the `kinet` command."""

from kinet_jax.cli.main import main

if __name__ == "__main__":
    main()
