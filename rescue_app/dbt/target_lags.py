"""The target lags of a project's Snowflake dynamic tables."""

from datetime import timedelta

from rescue_app.core.times import span_in_words
from rescue_app.dbt.manifest import Manifest, walk


def lag_for_readers(manifest: Manifest, name: str) -> timedelta | None:
    """For a dynamic table that refreshes only when its readers do, return their shortest target lag."""

    def on_demand(each: str) -> bool:
        return manifest.everything[each].config.target_lag.strip().lower() == "downstream"

    def passes_on(each: str) -> bool:
        return on_demand(each) or manifest.everything[each].config.materialized in ("view", "ephemeral")

    if not on_demand(name):
        return None
    readers = walk([name], lambda each: manifest.children(each) if passes_on(each) else ())
    lags = (span_in_words(manifest.everything[each].config.target_lag) for each in readers)
    return min(filter(None, lags), default=None)
