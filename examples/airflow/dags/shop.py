"""Two DAGs for Airflow 2.10 to 3.x. Nothing here knows about tracing."""

import os
from datetime import timedelta
from pathlib import Path

try:
    from airflow.sdk import dag, task
except ImportError:  # Airflow 2
    from airflow.decorators import dag, task
from airflow.exceptions import AirflowSkipException

APPROVAL = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser() / "approved"


@dag(schedule=None)
def orders():
    @task(retries=1, retry_delay=timedelta(seconds=20))
    def extract(ti=None):
        if ti.try_number == 1:
            raise ConnectionError("the shop's database closed the connection")

    @task
    def load(region):
        print(f"loading {region}")

    @task
    def archive():
        raise AirflowSkipException("nothing is old enough to archive")

    @task(trigger_rule="none_failed")
    def publish():
        if not APPROVAL.exists():
            raise PermissionError("the figures have not been approved")

    @task
    def notify():
        print("published")

    extract() >> [load.expand(region=["eu", "us"]), archive()] >> publish() >> notify()


@dag(schedule=None)
def stock():
    @task
    def count(warehouse):
        if warehouse == "north":
            raise ValueError("a negative quantity")

    @task
    def reorder():
        print("reordering")

    count.expand(warehouse=["north", "south"]) >> reorder()


orders()
stock()
