"""Runs the jobs in mishaps.py beside a real daemon, until its sensors have reported every run's start and end."""

import os
import signal
import subprocess
import sys
import time

import dagster as dg
from dagster._core.definitions.run_request import InstigatorType
from launch import execute
from runspan_sensors import runspan_sensors


def sensor_states(instance):
    return instance.all_instigator_state(instigator_type=InstigatorType.SENSOR)


def sensors_with_cursors(instance):
    return sum(bool(state.instigator_data.cursor) for state in sensor_states(instance))


def reports_made(instance):
    ticks = [
        tick
        for state in sensor_states(instance)
        for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
    ]
    for tick in ticks:
        if tick.error:
            sys.exit(tick.error.to_string())
    return sum(len(tick.origin_run_ids or []) for tick in ticks)


def wait_until(daemon, what, condition):
    deadline = time.monotonic() + 240
    while not condition():
        if daemon.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.5)


if __name__ == "__main__":
    os.environ["RUN_WORKER_PID"] = str(os.getpid())
    instance = dg.DagsterInstance.get()
    daemon = subprocess.Popen(["dagster-daemon", "run", "--module-name", "mishaps"])
    try:
        # A run-status sensor passes over whatever happened before its first tick.
        wait_until(
            daemon,
            "the first ticks",
            lambda: sensors_with_cursors(instance) == len(runspan_sensors),
        )
        runs = [
            execute(instance, "mishaps", "killed"),
            execute(instance, "mishaps", "output_fails"),
            execute(
                instance, "mishaps", "import_payments", tags={"dagster/partition": "us"}
            ),
            execute(instance, "mishaps", "cancelled"),
        ]
        wait_until(
            daemon, "the reports", lambda: reports_made(instance) == 2 * len(runs)
        )
    finally:
        daemon.send_signal(signal.SIGINT)
        daemon.wait()
