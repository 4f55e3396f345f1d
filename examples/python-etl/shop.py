"""Stands in for a shop: each call adds orders to shop.db. Every 97th has no amount."""

import sqlite3
import sys
from datetime import datetime, timedelta, timezone

with sqlite3.connect("shop.db") as shop:
    shop.execute(
        "CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, placed_at TEXT, amount REAL)"
    )
    [known] = shop.execute("SELECT count(*) FROM orders").fetchone()
    for order in range(known + 1, known + int(sys.argv[1]) + 1):
        placed_at = datetime(2026, 3, 1, tzinfo=timezone.utc) + timedelta(minutes=order)
        amount = None if order % 97 == 0 else 5 + order % 40
        shop.execute(
            "INSERT INTO orders VALUES (?, ?, ?)",
            (order, placed_at.isoformat(), amount),
        )
