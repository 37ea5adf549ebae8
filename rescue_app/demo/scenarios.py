"""The demo's pipelines, and what can go wrong with them."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum


class Fault(StrEnum):
    NONE = "Nothing is wrong"
    API_DOWN = "The vendor's API is down"
    CONNECTION_BROKEN = "The source's password changed"
    PAUSED = "Someone paused the connection"
    SYNC_FAILED = "The last sync failed"
    NOT_TRIGGERED = "The scheduler skipped its runs"
    STUCK_TWICE = "Runs were skipped, and the cursor is stuck"
    SOURCE_STOPPED = "The source wrote nothing new"
    PARTIAL_LOAD = "The last load was cut short"
    EMPTY_SYNCS = "Syncs succeed, with no rows"
    COLUMN_RENAMED = "A column was renamed"
    NOT_LANDING = "The sync cursor is stuck"
    DESELECTED = "The table was deselected"
    OLD_DATA = "An old export was loaded again"
    MODEL_LATE = "The model was not rebuilt"


OUTAGE = timedelta(hours=9)
NO_SYNCS = (Fault.CONNECTION_BROKEN, Fault.PAUSED, Fault.NOT_TRIGGERED, Fault.STUCK_TWICE)
NO_NEW_ROWS = (*NO_SYNCS, Fault.SOURCE_STOPPED, Fault.NOT_LANDING, Fault.DESELECTED, Fault.EMPTY_SYNCS)
# What is left of a fault once a sync has run. Any other stays as it is.
AFTER_A_SYNC = {
    Fault.PAUSED: Fault.NONE,
    Fault.SYNC_FAILED: Fault.NONE,
    Fault.NOT_TRIGGERED: Fault.NONE,
    Fault.PARTIAL_LOAD: Fault.NONE,
    Fault.EMPTY_SYNCS: Fault.NONE,
    Fault.STUCK_TWICE: Fault.NOT_LANDING,
}


@dataclass(frozen=True)
class Scenario:
    id: str
    title: str
    owner: str
    dashboards: tuple[str, ...]
    account: str
    connection: str
    service: str
    table: str
    model: str
    rows_per_load: int
    first_fault: Fault
    usual_fault: Fault = Fault.NONE  # how it was at this time in past weeks
    kind: str = "fivetran"


SCENARIOS = (
    Scenario(
        id="orders",
        title="Sales orders",
        owner="data-platform",
        dashboards=("Executive revenue", "Daily sales"),
        account="sales",
        connection="calm_otter",
        service="postgres",
        table="orders",
        model="revenue",
        rows_per_load=120,
        first_fault=Fault.API_DOWN,
    ),
    Scenario(
        id="payments",
        title="Payments",
        owner="finance-data",
        dashboards=("Cash position",),
        account="operations",
        connection="brisk_heron",
        service="stripe",
        table="charges",
        model="daily_cash",
        rows_per_load=80,
        first_fault=Fault.NONE,
    ),
    Scenario(
        id="crm",
        title="CRM accounts",
        owner="revenue-ops",
        dashboards=("Sales forecast",),
        account="operations",
        connection="amber_lynx",
        service="salesforce",
        table="accounts",
        model="forecast",
        rows_per_load=40,
        first_fault=Fault.CONNECTION_BROKEN,
    ),
    Scenario(
        id="inventory",
        title="Inventory",
        owner="supply-data",
        dashboards=("Stock levels", "Reorder alerts"),
        account="operations",
        connection="quiet_finch",
        service="mysql",
        table="stock_moves",
        model="stock_on_hand",
        rows_per_load=60,
        first_fault=Fault.NOT_LANDING,
    ),
    Scenario(
        id="shipments",
        title="Shipments",
        owner="supply-data",
        dashboards=("Delivery times",),
        account="operations",
        connection="swift_marten",
        service="mysql",
        table="parcels",
        model="delivery_times",
        rows_per_load=200,
        first_fault=Fault.PARTIAL_LOAD,
    ),
    Scenario(
        id="refunds",
        title="Refunds",
        owner="finance-data",
        dashboards=("Refund rate",),
        account="operations",
        connection="gentle_ibis",
        service="stripe",
        table="refunds",
        model="refund_rate",
        rows_per_load=15,
        first_fault=Fault.SOURCE_STOPPED,
        usual_fault=Fault.SOURCE_STOPPED,
    ),
    Scenario(
        id="billing",
        title="Billing",
        owner="finance-data",
        dashboards=("Recurring revenue",),
        account="operations",
        connection="steady_wren",
        service="postgres",
        table="invoices",
        model="monthly_revenue",
        rows_per_load=50,
        first_fault=Fault.NOT_TRIGGERED,
    ),
    Scenario(
        id="support",
        title="Support tickets",
        owner="support-ops",
        dashboards=("Response times",),
        account="airbyte",
        connection="7f3a9c1e-52d8-4b60-a7e4-1c9d08b6f235",
        service="zendesk",
        table="tickets",
        model="response_times",
        rows_per_load=300,
        first_fault=Fault.EMPTY_SYNCS,
        kind="airbyte",
    ),
)
