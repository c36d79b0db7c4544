"""The one exception that the command line shows as a single line."""


class KinetError(Exception):
    """Something that the user can put right; the message names the cause."""
