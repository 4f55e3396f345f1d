"""Flows that a worker runs. Each ends in a way that spans cannot tell of."""

import os
import signal
import time

from opentelemetry import trace
from prefect import flow, get_client, get_run_logger, task
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import flow_run, task_run


@task(name="Fetch orders", retries=1)
def fetch():
    if task_run.run_count == 1:
        raise ConnectionError("the shop did not answer")
    return [1, 2, 3]


@task(task_run_name="load-{region}")
def load(orders, region):
    get_run_logger().warning("loading %s with password=swordfish99", region)
    trace.get_current_span().set_attribute("pipeline.rows_written", len(orders))


@flow
def summary():
    return "done"


@flow(retries=1)
def retried():
    if flow_run.run_count == 1:
        raise TimeoutError("the first try fails")
    orders = fetch.submit()
    for region in ("eu", "us"):
        load(orders, region)
    summary()


@task
def hang():
    time.sleep(300)


@flow
def crashed():
    load([1], "eu")
    # The task's span and events leave in the background.
    trace.get_tracer_provider().force_flush()
    client = get_client(sync_client=True)
    own = FlowRunFilter(id={"any_": [flow_run.id]})
    while not any(
        run.state.is_completed() for run in client.read_task_runs(flow_run_filter=own)
    ):
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGKILL)


@flow
def cancelled():
    hang()
