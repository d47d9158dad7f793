"""The docs, the alerts and the dashboard agree with the catalogue."""

import re
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from deploy.grafana import dashboard
from ngg_stream import metrics

ROOT = Path(__file__).parents[2]
PROCESS = {"ngg_process_resident_memory_bytes", "ngg_process_start_time_seconds"}


def catalogue():
    """Each metric's name, and its row in the docs."""
    rows = {}
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + ("_total" if family.type == "counter" else "")
            labels = ", ".join(metric._labelnames)
            rows[name] = f"| `{name}` | {family.type} | {labels} | {family.documentation} |"
    return rows


def test_the_docs_list_the_catalogue():
    lines = (ROOT / "docs/monitoring.md").read_text().splitlines()
    assert [line for line in lines if line.startswith("| `ngg_")] == list(catalogue().values())


def test_alerts_and_panels_name_only_metrics_that_exist():
    for file in (dashboard.FILE, *ROOT.glob("services/*/alerts.yml")):
        names = {name.removesuffix("_bucket") for name in re.findall(r"ngg_\w+", file.read_text())}
        assert names
        assert names - PROCESS <= catalogue().keys(), file


def test_the_dashboard_file_is_what_the_generator_makes():
    assert dashboard.FILE.read_text() == dashboard.render(), "python -m deploy.grafana.dashboard"
