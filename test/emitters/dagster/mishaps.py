"""Runs whose spans mislead or never come, executed while Dagster's daemon evaluates the drop-in sensors."""

import os
import signal
import time

import dagster as dg
from dagster_otel import traced
from import_payments import import_payments, raw_payments
from runspan_sensors import runspan_sensors


@dg.op
@traced()
def prepare() -> int:
    return 1


@dg.op
@traced()
def be_killed(_ready: int) -> None:
    os.kill(os.getpid(), signal.SIGKILL)


@dg.op
@traced()
def be_cancelled(context: dg.OpExecutionContext) -> None:
    # What a run launcher does when someone presses Terminate.
    context.instance.report_run_canceling(context.run)
    os.kill(int(os.environ["RUN_WORKER_PID"]), signal.SIGINT)
    for _ in range(1200):
        time.sleep(0.1)


@dg.op
@traced()
def return_the_unpicklable() -> object:
    return lambda: None


@dg.job
def killed() -> None:
    be_killed(prepare())


@dg.job
def cancelled() -> None:
    be_cancelled()


@dg.job
def output_fails() -> None:
    return_the_unpicklable()


defs = dg.Definitions(
    assets=[raw_payments],
    jobs=[killed, cancelled, output_fails, import_payments],
    sensors=runspan_sensors,
    executor=dg.multiprocess_executor.configured(
        {"start_method": {"forkserver": {"preload_modules": ["mishaps"]}}}
    ),
)
