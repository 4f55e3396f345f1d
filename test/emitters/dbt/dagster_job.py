"""Runs the command in its arguments from a Dagster op, and prints Dagster's record of the run."""

import json
import os
import subprocess
import sys

import dagster as dg
from dagster_otel import traced
from opentelemetry import propagate


@dg.op
@traced()
def transform(context: dg.OpExecutionContext):
    carrier = {}
    propagate.inject(carrier)
    subprocess.run(
        sys.argv[1:],
        env={**os.environ, "TRACEPARENT": carrier["traceparent"]},
        stdout=sys.stderr,
        check=True,
    )


@dg.job
def warehouse():
    transform()


result = warehouse.execute_in_process()
print(
    json.dumps(
        {
            "version": dg.__version__,
            "id": result.run_id,
            "status": result.dagster_run.status.value,
        }
    )
)
