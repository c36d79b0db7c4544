"""The one exception that the command line shows as a single line."""


class KinetError(Exception):
    """Something that the user can put right; the message names the cause."""


def require_at_least(config: object, **least: float) -> None:
    """Refuses a config whose named fields fall below the given values."""
    for name, bound in least.items():
        if not getattr(config, name) >= bound:
            raise KinetError(f"{name} must be at least {bound}, not {getattr(config, name)}")
