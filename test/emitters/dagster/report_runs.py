"""Sends what the drop-in sensors would for every run in DAGSTER_HOME, with no daemon."""

import dagster as dg
from runspan_sensors import send, statements

instance = dg.DagsterInstance.get()
for run in instance.get_runs():
    send(statements(instance, run))
