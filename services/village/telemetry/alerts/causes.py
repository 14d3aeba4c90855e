"""Puts lasting findings down to their causes, and gives each cause one alert and one all-clear."""

from datetime import datetime, timedelta

from village.runtime.tokens import SERVICES
from village.settings.briefs import TelemetryBrief
from village.telemetry.alerts.ledger import Alert, Ledger, OpenCause
from village.telemetry.schemas import Finding

_CALM_SAMPLES = 4
_CALM_AFTER_A_RELAPSE = timedelta(hours=1)
_RELAPSE_WITHIN = timedelta(days=1)


def follow_causes(ledger: Ledger, lasting: list[Finding], brief: TelemetryBrief, now: datetime) -> list[Alert]:
    """Notes the findings that hold now, and returns an alert for each cause that is new or has cleared."""
    alerts = []
    holding = set()
    for finding in sorted(lasting, key=lambda finding: finding.kind == "stall"):  # a stall may follow from the rest
        cause = _name_cause(finding, ledger)
        holding.add(cause)
        if cause not in ledger.causes:
            alert = Alert(finding=_mention_lane(finding, brief), at=now, cause=cause)
            ledger.causes[cause] = OpenCause(alert=alert)
            was_told_before_the_ledger = finding.notified_at and ledger.seq is None
            if not was_told_before_the_ledger:
                alerts.append(alert)
        ledger.causes[cause].signs.add(_name_sign(finding))
    ledger.cleared = {cause: at for cause, at in ledger.cleared.items() if now - at < _RELAPSE_WITHIN}
    for cause, trouble in list(ledger.causes.items()):
        trouble.calm_since = None if cause in holding else trouble.calm_since or now
        if trouble.calm_since and now - trouble.calm_since >= _choose_calm(cause, ledger, brief):
            del ledger.causes[cause]
            ledger.cleared[cause] = now
            ended = trouble.alert.finding.model_copy(update={"lasts": False})
            alerts.append(Alert(finding=ended, at=now, cause=cause, is_all_clear=True))
    return _join_services(alerts)


def _choose_calm(cause: str, ledger: Ledger, brief: TelemetryBrief) -> timedelta:
    """Returns how long a cause must stay away to be over. One that comes and goes must not flood the operator."""
    calm = timedelta(seconds=_CALM_SAMPLES * brief.telemetry_interval_seconds)
    return max(calm, _CALM_AFTER_A_RELAPSE) if cause in ledger.cleared else calm


def _name_sign(finding: Finding) -> str:
    return f"{finding.kind} {finding.subject}"


def _name_cause(finding: Finding, ledger: Ledger) -> str:
    """Returns the cause of a finding: the one that it already has, its lane, an outage, or else the finding itself."""
    sign = _name_sign(finding)
    for cause, trouble in ledger.causes.items():
        if sign in trouble.signs:
            return cause
    if finding.lane:
        return finding.lane
    if finding.kind == "stall":
        for cause, trouble in ledger.causes.items():
            if _stops_turns(trouble.alert.finding) and not trouble.calm_since:
                return cause
    return sign


def _stops_turns(finding: Finding) -> bool:
    # A full disk is not among these, since residents that wait for room do not count as stalled.
    return finding.kind == "service_down" and finding.subject in SERVICES


def _mention_lane(finding: Finding, brief: TelemetryBrief) -> Finding:
    """Adds who else is on a lane at fault, since they get no alert of their own."""
    lane = next((lane for lane in brief.lanes if lane.label == finding.lane), None)
    if not lane or finding.residents or len(lane.models) == 1:
        return finding
    summary = f"{finding.summary} It is on {lane.label}, which serves {', '.join(lane.models)}."
    return finding.model_copy(update={"summary": summary})


def _join_services(alerts: list[Alert]) -> list[Alert]:
    """Makes one alert of the services that went down together, as in a power cut, and one of those that came back."""
    joined = [alert for alert in alerts if alert.finding.kind != "service_down"]
    for is_all_clear in (False, True):
        group = [
            alert for alert in alerts if alert.finding.kind == "service_down" and alert.is_all_clear == is_all_clear
        ]
        if group:
            subject = ", ".join(alert.finding.subject for alert in group)
            summary = " ".join(alert.finding.summary for alert in group)
            finding = group[0].finding.model_copy(update={"subject": subject, "summary": summary})
            joined.append(group[0].model_copy(update={"finding": finding}))
    return joined
