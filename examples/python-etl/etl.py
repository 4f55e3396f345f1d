"""Copies new orders from shop.db to warehouse.db, and reports as it goes."""

import sqlite3
import time
import uuid

from tracking import batch, check, node, note, progress, records

BATCH_SIZE = 100
PLAN = ["extract", "load", "load/validate", "load/write", "verify"]
SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, placed_at TEXT, amount REAL, run_id TEXT);
CREATE TABLE IF NOT EXISTS rejects (id INTEGER PRIMARY KEY, placed_at TEXT, amount REAL, run_id TEXT);
"""

Order = tuple[int, str, float | None]


def ids(orders: list[Order]) -> list[str]:
    return [f"order-{order[0]}" for order in orders]


def watermark(warehouse: sqlite3.Connection) -> str | None:
    # The warehouse is the authority on what it holds: telemetry can be lost.
    return warehouse.execute(
        "SELECT max(placed_at) FROM (SELECT * FROM orders UNION SELECT * FROM rejects)"
    ).fetchone()[0]


def extract(since: str | None) -> list[Order]:
    with node("step", "extract"):
        shop = sqlite3.connect("file:shop.db?mode=ro", uri=True)
        orders = shop.execute(
            "SELECT * FROM orders WHERE placed_at > ?", (since or "",)
        ).fetchall()
        note({"rows_read": len(orders)})
        return orders


def validate(orders: list[Order]) -> tuple[list[Order], list[Order]]:
    with node("step", "validate"):
        valid = [order for order in orders if order[2] is not None]
        invalid = [order for order in orders if order[2] is None]
        records("validated", ids(valid))
        records("validated", ids(invalid), "FAILED")
        note({"stats.valid_rows": len(valid), "stats.invalid_rows": len(invalid)})
        return valid, invalid


def write(
    warehouse: sqlite3.Connection, run_id: str, valid: list[Order], invalid: list[Order]
) -> None:
    how = {
        "target_table": "main.orders",
        "load_strategy": "incremental",
        "incremental_column": "placed_at",
    }
    with node(
        "step",
        "write",
        depends_on=["validate"],
        asset="warehouse/orders",
        inputs=["shop/orders"],
        **how,
    ):
        with warehouse:
            warehouse.executemany(
                "INSERT INTO rejects VALUES (?, ?, ?, ?)",
                [(*order, run_id) for order in invalid],
            )
            for start in range(0, len(valid), BATCH_SIZE):
                rows = [(*order, run_id) for order in valid[start : start + BATCH_SIZE]]
                began = time.perf_counter()
                warehouse.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", rows)
                batch("insert", len(rows), time.perf_counter() - began)
                progress(start + len(rows), len(valid))
        records("loaded", ids(valid))
        note({"rows_written": len(valid), "watermark": watermark(warehouse)})


def verify(warehouse: sqlite3.Connection, invalid: list[Order]) -> None:
    with node("step", "verify", depends_on=["load"]):
        [lowest] = warehouse.execute(
            "SELECT coalesce(min(amount), 1) FROM orders"
        ).fetchone()
        check(
            "warehouse/orders",
            "amounts_are_positive",
            f"the lowest is {lowest}" if lowest <= 0 else None,
        )
        check(
            "warehouse/orders",
            "nothing_rejected",
            f"{len(invalid)} orders have no amount" if invalid else None,
        )


def main() -> None:
    run_id = str(uuid.uuid4())
    print(run_id)
    with node("run", "sync_orders", name="sync_orders", run_id=run_id, plan=PLAN):
        warehouse = sqlite3.connect("warehouse.db")
        warehouse.executescript(SCHEMA)
        orders = extract(since=watermark(warehouse))
        with node("step", "load", depends_on=["extract"]):
            valid, invalid = validate(orders)
            write(warehouse, run_id, valid, invalid)
        verify(warehouse, invalid)


if __name__ == "__main__":
    main()
