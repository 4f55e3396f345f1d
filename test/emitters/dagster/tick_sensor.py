"""Ticks the sensor at awkward moments, with no daemon, and prints what it sent at each."""

import json
import time
from contextlib import suppress
from unittest.mock import patch

import dagster as dg
import runspan.dagster


@dg.op
def call_bank():
    raise ConnectionError("the connection was reset")


@dg.job(tags={"dagster/max_retries": 1})
def retried():
    call_bank()


def tick(context, after=0):
    """Returns the status and the retry tag of each run that was sent."""
    with (
        patch.object(runspan.dagster, "time", time=lambda: time.time() + after),
        patch.object(runspan.dagster, "send") as send,
    ):
        runspan.dagster.runspan_sensor(context)
    runs = [json.loads(c.args[0])["run"] for c in send.call_args_list if c.args[0]]
    return [
        [run["status"]]
        + [tag["value"] for tag in run["tags"] if tag["key"] == "dagster/will_retry"]
        for run in runs
    ]


def fail_untagged(instance):
    """Fails a run, and holds back Dagster's word on whether it will retry. Returns the function that gives it."""
    with patch.object(instance, "add_run_tags") as held:
        retried.execute_in_process(instance=instance, raise_on_error=False)
    return lambda: instance.add_run_tags(*held.call_args.args)


sent = {}
settings = {"run_retries": {"enabled": True}, "telemetry": {"enabled": False}}
with dg.instance_for_test(settings) as instance:
    context = dg.build_sensor_context(instance=instance)
    away = patch.object(runspan.dagster, "send", side_effect=ConnectionError)
    with away, suppress(ConnectionError):
        runspan.dagster.runspan_sensor(context)
    retried.execute_in_process(instance=instance, raise_on_error=False)
    sent["once runspan is up"] = tick(context, after=3600)

    tag = fail_untagged(instance)
    sent["before the tag"] = tick(context, after=2)
    tag()
    sent["after the tag"] = tick(context, after=2)

    fail_untagged(instance)
    sent["when no tag comes"] = tick(context, after=60)
print(json.dumps(sent))
