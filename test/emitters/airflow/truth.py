"""Prints what Airflow's own database says of the runs in AIRFLOW_HOME."""

import json
import os
import sqlite3
from importlib.metadata import version
from pathlib import Path

STATUSES = {
    "success": "SUCCESS",
    "failed": "FAILED",
    "skipped": "SKIPPED",
    "upstream_failed": "SKIPPED",
}
VERSION = version("apache-airflow")

database = sqlite3.connect(Path(os.environ["AIRFLOW_HOME"]) / "airflow.db")
database.row_factory = sqlite3.Row


def step(row):
    index = row.get("map_index", row.get("region_index"))
    found = {
        "step": row["task_id"] if index < 0 else f"{row['task_id']}[{index}]",
        "status": STATUSES[row["state"]],
        "attempts": row["try_number"],
        "parent_step": None,
    }
    if row["state"] == "upstream_failed":
        found["gap"] = {
            "why": "a task that never reaches a worker has no span",
            "absent": True,
        }
    elif VERSION.startswith("3.0."):
        found["gap"] = {
            "why": "3.0 sends no task spans with the LocalExecutor",
            "absent": True,
        }
    return found


def gap_of_run(row):
    if VERSION.startswith("3.2."):
        return {
            "why": "3.2 does not send the run type",
            "shows": {"triggered_by": None},
        }
    if VERSION.startswith(("3.0.", "3.1.")) and row["clear_number"] > 0:
        return {
            "why": "3.0 and 3.1 send no run span after a clear",
            "shows": {"status": "FAILED"},
        }
    return None


def run(row):
    query = (
        "SELECT * FROM task_instance WHERE dag_id = ? AND run_id = ? ORDER BY task_id"
    )
    tasks = [
        dict(task) for task in database.execute(query, (row["dag_id"], row["run_id"]))
    ]
    return {
        "source_run_id": row["run_id"],
        "pipeline": row["dag_id"],
        "source": "airflow",
        "status": STATUSES[row["state"]],
        "status_source": "reported",
        "triggered_by": row["run_type"],
        **({"gap": gap} if (gap := gap_of_run(row)) else {}),
        # From 3.4, earlier tries stay in the table, outside the working set.
        "steps": [step(task) for task in tasks if task.get("working_set", True)],
    }


runs = [
    run(row)
    for row in database.execute("SELECT * FROM dag_run ORDER BY dag_id").fetchall()
]
print(json.dumps({"versions": {"airflow": VERSION}, "runs": runs}))
