"""Ticks the sensor over every run in DAGSTER_HOME, with no daemon. The oldest run's events cannot be read at first."""

import json
from unittest.mock import patch

import dagster as dg
import runspan.dagster

instance = dg.DagsterInstance.get()
oldest = instance.get_run_records()[-1].dagster_run.run_id
all_logs = instance.all_logs


def tick(cursor):
    context = dg.build_sensor_context(instance=instance, cursor=json.dumps(cursor))
    runspan.dagster.runspan_sensor(context)
    return json.loads(context.cursor)


def unreadable(run_id, **options):
    if run_id == oldest:
        raise KeyError("an event of an unknown class")
    return all_logs(run_id, **options)


with patch.object(instance, "all_logs", unreadable):
    cursor = tick({"since": 0, "sent": {}, "retries": {}, "beat_at": 0})
assert list(cursor["retries"]) == [oldest], cursor
cursor["retries"][oldest]["at"] = 0
assert tick(cursor)["retries"] == {}
