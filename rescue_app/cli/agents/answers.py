"""Chooses the fields that an agent sees. SQL, column values and settings are never among them."""

from collections.abc import Sequence

from rescue_app.cli.agents.fields import page, pick
from rescue_app.cli.remote import Json

PAGE = 20
_CAUSES, _CHECKS, _DASHBOARDS, _GAPS = 4, 6, 8, 4
_REPORTS = 3
_REPORTED = "Someone has reported that this data looks wrong. Whatever its status, do not rely on it for now."


def investigation(answer: Json, listing: Json | None) -> Json:
    """`listing` holds the incidents, or is None if they could not be read."""
    decision, coverage = answer["agentRun"]["decision"], answer["coverage"]
    not_passed = [check for check in answer["checks"] if check["status"] != "PASS"]
    not_passed.sort(key=lambda check: (check["mode"] != "REQUIRED", check["status"] != "FAIL"))
    headline = answer | decision | {
        "status": decision["pipelineStatus"],
        "investigationId": answer["id"],
        "firstBroken": next((step["node"] for step in answer["path"] if step["firstBroken"]), None),
        "nodesCheckedLive": coverage["checked"],
        "checksPassed": answer["summary"]["passed"],
    }  # fmt: skip
    lists = {
        "causes": page(answer["causes"], _CAUSES, _cause),
        "checksNotPassed": page(not_passed, _CHECKS, _check),
        "affected": page(answer["affected"], _DASHBOARDS, lambda each: pick(each, "node", "owner")),
        "gaps": page(coverage["gaps"], _GAPS, lambda gap: pick(gap, "node", quoting=("what", "why"))),
    }
    return (
        pick(
            headline,
            *("target", "status", "reviewKind", "likelyIssue", "firstBroken", "owner"),
            *("validUntil", "investigationId", "nodesCheckedLive", "checksPassed"),
            quoting=("decisionSummary", "recommendedHumanAction", "notSavedReason"),
        )
        | {name: found for name, found in lists.items() if found["items"]}
        | _reports_on(answer, listing)
    )


def _reports_on(answer: Json, listing: Json | None) -> Json:
    if listing is None:
        return {
            "warning": "The incidents could not be read, so a report that it looks wrong would be missed."
        }
    names = {answer["target"], *(check[part] for check in answer["checks"] for part in ("node", "pipeline"))}
    unresolved = (each for each in listing["incidents"] if each["state"] != "resolved")
    reports = (
        each for each in unresolved if each["cause"] == "reported" and names.intersection(each["nodes"])
    )
    return _reports([each | {"incidentId": each["id"]} for each in reports])


def _reports(reports: Sequence[Json]) -> Json:
    shown = page(reports, _REPORTS, lambda each: pick(each, "incidentId", "openedAt", quoting=("summary",)))
    return {"warning": _REPORTED, "reports": shown} if reports else {}


def _cause(cause: Json) -> Json:
    return pick(cause, "id", "node", "certainty", "advisory", quoting=("summary", "nextCheck"))


def _check(check: Json) -> Json:
    return pick(check, "id", "node", "status", "mode", quoting=("expected", "observed", "reason"))


def statuses(pipelines: Json, dashboards: Json, search: str, offset: int) -> Json:
    found = [
        each
        for each in (*pipelines["pipelines"], *dashboards["dashboards"])
        if search.casefold() in f"{each['id']} {each['title']} {each['owner'] or ''}".casefold()
    ]
    found.sort(
        key=lambda each: (
            each["status"] == "Healthy",
            each["reviewKind"] != "broken",
            not each.get("reports"),
        )
    )
    healthy = sum(each["status"] == "Healthy" for each in found)
    return {
        "healthy": healthy,
        "needsReview": len(found) - healthy,
        "targets": page(found, PAGE, _status, offset),
    } | pick(pipelines, quoting=("storeProblem",))


def _status(entry: Json) -> Json:
    named = entry | {"target": entry["id"]}
    return pick(
        named, "target", "status", "reviewKind", "lapse", "likelyIssue", "owner", "validUntil"
    ) | _reports(entry.get("reports", ()))


def incidents(listing: Json, include_resolved: bool, offset: int) -> Json:
    found = [each for each in listing["incidents"] if include_resolved or each["state"] != "resolved"]
    return {"incidents": page(found, PAGE, _incident, offset)}


def _incident(incident: Json) -> Json:
    return pick(
        incident,
        *("id", "state", "severity", "cause", "nodes", "pipelines", "dashboards", "owners"),
        *("beganAt", "snoozedUntil", "heldUntil", "flapping", "resolvedAt"),
        quoting=("title", "summary"),
    )


def lineage(found: Json, directions: Sequence[str], offset: int) -> Json:
    return pick(found, "target") | {
        side: page(found[side], PAGE, _relative, offset) for side in ("own", *directions)
    }


def _relative(relative: Json) -> Json:
    return pick(relative, "node", "distance", "pipelines", "owner", "inputs")
