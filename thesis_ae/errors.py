"""The failures that are shown to users as a message, without a traceback."""


class UserError(ValueError):
    """An invalid setting or file. The message names the cause and the remedy."""


class TrainingError(RuntimeError):
    """Training diverged or collapsed, and lower rates did not help."""

    def __str__(self) -> str:
        return f"Training failed: {super().__str__()}"


def make_missing_package_error(feature: str, package: str) -> UserError:
    """Return the error for a `feature` whose optional dependency `package` is not installed."""
    return UserError(f'{feature} needs the package {package}. Run: pip install "{package}"')
