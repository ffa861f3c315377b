"""The exit statuses that all commands share."""

EXIT_CLEAN, EXIT_FOUND, EXIT_ERROR, EXIT_INTERRUPTED = 0, 1, 2, 130


def exit_status(has_found: bool, runner_failure: str | None) -> int:
    """For a command that runs tests. It is 0 only where the runner's own would be."""
    if has_found:
        return EXIT_FOUND
    return EXIT_CLEAN if runner_failure is None else EXIT_ERROR
