"""Starts watching, at once or when the program imports PyTorch."""

from collections.abc import Callable

from fuseproof.watching.after_import import after_import
from fuseproof.watching.summary import Settings, Summary


def start_watching(settings: Settings, current_test: Callable[[], str | None] = lambda: None) -> Summary:
    """Returns the summary, which fills up as the program runs."""
    summary = Summary()

    def install() -> None:
        from fuseproof.watching.watcher import Watcher

        Watcher(settings, summary, current_test).install()

    after_import("torch", install)
    return summary
