"""The scenarios, in the order they are played: the state of the world, and the answer it calls for."""

from dataclasses import dataclass
from datetime import timedelta

from suite.fivetran import Outage
from suite.warehouse import FRESH, STALE

HEALTHY, NEEDS_REVIEW = "Healthy", "Needs review"
LIVE, CACHED, UNAVAILABLE = "live", "cached_fivetran_evidence", "unavailable"


@dataclass(frozen=True)
class Expected:
    mode: str
    step_status: str  # of the connector's timeline entry
    worst_check: str  # among the required ones: FAIL, else UNKNOWN, else PASS
    verdict: str = NEEDS_REVIEW
    connector: str = NEEDS_REVIEW
    data: str = "Fresh"
    likely_issue: str = "Connector health"


@dataclass(frozen=True)
class Scenario:
    id: str
    expected: Expected
    outage: Outage | None = None
    setup_state: str = "connected"
    data_age: timedelta = FRESH
    restart: bool = False
    unsampled: bool = False  # the caller's traceparent asks for no trace


_ALL_WELL = Expected(LIVE, "success", "PASS", HEALTHY, HEALTHY, likely_issue="No active freshness breach")
_ON_THE_CACHE = Expected(CACHED, "fallback", "UNKNOWN")
_SOURCE_IS_STALE = Expected(
    LIVE, "success", "FAIL", connector=HEALTHY, data="Stale", likely_issue="Upstream source freshness"
)

# The false green itself: a healthy snapshot and fresh data, with Fivetran out of reach.
OUTAGE = Scenario("outage", _ON_THE_CACHE, outage=Outage.HTTP_503)

SCENARIOS = (
    Scenario("cold-outage", Expected(UNAVAILABLE, "error", "UNKNOWN"), outage=Outage.HTTP_503),
    Scenario("live", _ALL_WELL),
    OUTAGE,
    Scenario("restart", _ON_THE_CACHE, outage=Outage.HANG_UP, restart=True),
    Scenario("recovery", _ALL_WELL, unsampled=True),
    Scenario("broken-connector", Expected(LIVE, "failed", "FAIL"), setup_state="broken"),
    Scenario("unknown-state", Expected(LIVE, "failed", "UNKNOWN"), setup_state="migrating"),
    Scenario("stale-data", _SOURCE_IS_STALE, data_age=STALE),
)
