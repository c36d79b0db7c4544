"""Launchers of experiments. They are run from a checkout and are not in the wheel."""
