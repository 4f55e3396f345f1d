"""Prints what the given runs of examples/python-etl left in warehouse.db, as test/support/truth.ts describes."""

import json
import math
import sqlite3
import sys
from importlib.metadata import version

warehouse = sqlite3.connect("warehouse.db")
PARENTS = {
    "extract": None,
    "load": None,
    "validate": "load",
    "write": "load",
    "verify": None,
}


def describe(run_id):
    loaded, rejected = (
        warehouse.execute(
            f"SELECT id, placed_at, amount FROM {table} WHERE run_id = ?", (run_id,)
        ).fetchall()
        for table in ("orders", "rejects")
    )
    run = {
        "source_run_id": run_id,
        "pipeline": "sync_orders",
        "status_source": "reported",
    }
    if not loaded:
        steps = [
            {
                "step": step,
                "parent_step": parent,
                "status": "FAILED" if step == "extract" else "SKIPPED",
            }
            for step, parent in PARENTS.items()
        ]
        return {**run, "status": "FAILED", "total_rows": None, "steps": steps}
    return {
        **run,
        "status": "SUCCESS",
        "total_rows": len(loaded),
        "stats": {
            "rows_read": len(loaded + rejected),
            "rows_written": len(loaded),
            "valid_rows": len(loaded),
            "invalid_rows": len(rejected),
        },
        "steps": [
            {"step": step, "parent_step": parent, "status": "SUCCESS", "attempts": 1}
            | {"progress_done": len(loaded) if step == "write" else None}
            for step, parent in PARENTS.items()
        ],
        "edges": [
            {"step": step, "upstream_step": upstream}
            for step, upstream in (
                ("load", "extract"),
                ("write", "validate"),
                ("verify", "load"),
            )
        ],
        "assets": [
            {
                "dataset_name": "warehouse/orders",
                "step": "write",
                "status": "SUCCESS",
                "rows_loaded": len(loaded),
                "watermark_value": max(order[1] for order in loaded + rejected),
            }
        ],
        "checks": [
            {
                "dataset_name": "warehouse/orders",
                "check_name": name,
                "status": "PASS" if passed else "FAIL",
            }
            for name, passed in (
                ("amounts_are_positive", all(order[2] > 0 for order in loaded)),
                ("nothing_rejected", not rejected),
            )
        ],
        "records": [
            {
                "record_id": f"order-{order[0]}",
                "status": status,
                "stages_completed": stages,
            }
            for orders, status, stages in (
                (loaded, "SUCCESS", ["validated", "loaded"]),
                (rejected, "FAILED", []),
            )
            for order in orders
        ],
        "batches": [
            {
                "step": "write",
                "event_type": "insert",
                "events": math.ceil(len(loaded) / 100),
                "rows": len(loaded),
            }
        ],
    }


versions = {"opentelemetry-sdk": version("opentelemetry-sdk")}
print(
    json.dumps(
        {"versions": versions, "runs": [describe(run_id) for run_id in sys.argv[1:]]}
    )
)
