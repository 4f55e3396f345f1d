"""Runs everything in examples/dagster once. Ticks are evaluated here, so that no test waits for a daemon's clock."""

import dagster as dg
from definitions import defs
from launch import execute


def launch_requests(instance, job_name, tick, tags):
    return [
        execute(instance, "definitions", job_name, tags={**request.tags, **tags})
        for request in tick.run_requests
    ]


if __name__ == "__main__":
    instance = dg.DagsterInstance.get()
    repository = defs.get_repository_def()

    context = dg.build_schedule_context(instance, repository_def=repository)
    tick = repository.get_schedule_def("nightly").evaluate_tick(context)
    [failed] = launch_requests(
        instance, "daily_orders", tick, {"dagster/schedule_name": "nightly"}
    )
    from_failure = dg.ReexecutionOptions.from_failure(failed, instance)
    execute(instance, "definitions", "daily_orders", reexecution_options=from_failure)

    context = dg.build_sensor_context(
        instance, repository_def=repository, sensor_name="new_payment_files"
    )
    tick = repository.get_sensor_def("new_payment_files").evaluate_tick(context)
    launch_requests(
        instance, "import_payments", tick, {"dagster/sensor_name": "new_payment_files"}
    )

    execute(instance, "definitions", "build_warehouse")
