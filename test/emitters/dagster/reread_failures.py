"""Has Dagster's retry daemon read every failure again.

Dagster stores a run's failure event before its status. A daemon that reads between the two finds no failed run, and
never looks again. Reading a failure twice retries it only once.
"""

import dagster as dg

dg.DagsterInstance.get().daemon_cursor_storage.set_cursor_values(
    {"EVENT_LOG_CONSUMER_CURSOR-PIPELINE_FAILURE": "0"}
)
