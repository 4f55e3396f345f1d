"""Runs examples/dbt inside a task, on Airflow 3.2 and later."""

import os
import subprocess

from airflow.sdk import dag, task
from opentelemetry import propagate, trace


@dag(schedule=None)
def transform():
    @task.sensor(mode="reschedule", poke_interval=30)
    def wait_for_export():
        # Ready at the second look.
        marker = os.path.join(os.environ["AIRFLOW_HOME"], "export-seen")
        seen = os.path.exists(marker)
        open(marker, "w").close()
        return seen

    @task
    def build():
        # Airflow does not pass the trace context on to a child process.
        context = {}
        propagate.inject(context)
        subprocess.run(
            [
                os.environ["DBT_PYTHON"],
                "traced_dbt.py",
                "build",
                "--select",
                "+customer_totals",
            ],
            cwd=os.environ["DBT_PROJECT_DIR"],
            env={**os.environ, "TRACEPARENT": context.get("traceparent", "")},
            check=True,
        )

    @task
    def report():
        # What Airflow does not send, a task can add.
        trace.get_current_span().set_attributes(
            {
                "pipeline.asset": "top_customers",
                "pipeline.rows_written": 3,
                "pipeline.depends_on": ["build"],
            }
        )

    wait_for_export() >> build() >> report()


transform()
