"""Tells runspan what Dagster itself recorded: each run's true start and end, steps, row counts and check verdicts.

Copy this file into a code location and add `runspan_sensors` to its `Definitions(sensors=...)`. It sends OTLP log
records to the endpoint in the standard OTEL_EXPORTER_OTLP_* variables, and does nothing when there is none.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import dagster as dg
from dagster import DagsterEventType as Event
from opentelemetry.exporter.otlp.proto.grpc._log_exporter import (
    OTLPLogExporter as GrpcExporter,
)
from opentelemetry.exporter.otlp.proto.http._log_exporter import (
    OTLPLogExporter as HttpExporter,
)
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import (
    InMemoryLogRecordExporter,
    LogRecordExportResult,
    SimpleLogRecordProcessor,
)

RUN_STATUSES = {
    Event.RUN_START: "RUNNING",
    Event.RUN_SUCCESS: "SUCCESS",
    Event.RUN_FAILURE: "FAILED",
    Event.RUN_CANCELED: "CANCELLED",
}
STEP_STATUSES = {
    Event.STEP_START: "RUNNING",
    Event.STEP_RESTARTED: "RUNNING",
    Event.STEP_SUCCESS: "SUCCESS",
    Event.STEP_UP_FOR_RETRY: "FAILED",
    Event.STEP_FAILURE: "FAILED",
    Event.STEP_SKIPPED: "SKIPPED",
}
OTHER_EVENTS = {
    Event.LOADED_INPUT,
    Event.ASSET_MATERIALIZATION,
    Event.ASSET_CHECK_EVALUATION,
}
RECORDS_PER_REQUEST = 500


def error_of(event: dg.DagsterEvent) -> str | None:
    error = getattr(event.event_specific_data, "error", None)
    # Dagster wraps what the user's code raised in errors of its own.
    while error and error.cause and error.message.startswith("dagster."):
        error = error.cause
    if error:
        return error.message.strip()
    return event.message if event.is_failure else None


def trigger_of(run: dg.DagsterRun) -> str | None:
    if run.parent_run_id:
        return f"run:{run.parent_run_id}"
    for kind in ("sensor", "schedule"):
        if name := run.tags.get(f"dagster/{kind}_name"):
            return f"{kind}:{name}"
    return None


def describe_run(
    run: dg.DagsterRun, event: dg.DagsterEvent, step_error: str | None
) -> dict:
    return {
        "pipeline.kind": "run",
        "pipeline.status": RUN_STATUSES[event.event_type],
        "pipeline.error": (step_error or error_of(event))
        if event.is_run_failure
        else None,
        "pipeline.triggered_by": trigger_of(run),
        "dagster.partition": run.tags.get("dagster/partition"),
        "dagster.backfill": run.tags.get("dagster/backfill"),
    }


def describe_step(event: dg.DagsterEvent, attempt: int, upstreams: set[str]) -> dict:
    return {
        "pipeline.kind": "step",
        "pipeline.status": STEP_STATUSES[event.event_type],
        "pipeline.attempt": attempt,
        "pipeline.error": error_of(event),
        "pipeline.depends_on": sorted(upstreams) or None,
    }


def describe_asset(materialization: dg.AssetMaterialization) -> dict:
    metadata = {key: entry.value for key, entry in materialization.metadata.items()}
    return {
        "pipeline.kind": "asset",
        "pipeline.status": "SUCCESS",
        "pipeline.asset": materialization.asset_key.to_user_string(),
        "pipeline.rows_written": metadata.get(
            "dagster/partition_row_count", metadata.get("dagster/row_count")
        ),
        "pipeline.target_table": metadata.get("dagster/table_name"),
        "dagster.partition": materialization.partition,
    }


def describe_check(check: dg.AssetCheckEvaluation) -> dict:
    failure = "WARN" if check.severity == dg.AssetCheckSeverity.WARN else "FAIL"
    return {
        "pipeline.kind": "check",
        "pipeline.status": "PASS" if check.passed else failure,
        "pipeline.asset": check.asset_key.to_user_string(),
        "pipeline.check": check.check_name,
        "pipeline.error": None if check.passed else check.description,
    }


def statements(
    instance: dg.DagsterInstance, run: dg.DagsterRun
) -> Iterator[tuple[float, dict]]:
    """The run's event log so far, as times and `pipeline.*` attributes. Saying a thing twice changes nothing."""
    attempts: Counter[str] = Counter()
    upstreams: defaultdict[str, set[str]] = defaultdict(set)
    step_error = None
    for entry in instance.all_logs(
        run.run_id, of_type={*RUN_STATUSES, *STEP_STATUSES, *OTHER_EVENTS}
    ):
        event = entry.get_dagster_event()
        if event.event_type == Event.LOADED_INPUT:
            # An input from an earlier run is left to the spans, which know the run it came from.
            if event.event_specific_data.upstream_step_key in attempts:
                upstreams[event.step_key].add(
                    event.event_specific_data.upstream_step_key
                )
            continue
        if event.event_type in RUN_STATUSES:
            said = describe_run(run, event, step_error)
        elif event.event_type in STEP_STATUSES:
            attempts[event.step_key] += STEP_STATUSES[event.event_type] == "RUNNING"
            said = describe_step(
                event, attempts[event.step_key] or 1, upstreams[event.step_key]
            )
            if event.is_step_failure and not step_error:
                step_error = f"{event.step_key}: {error_of(event)}"
        elif event.event_type == Event.ASSET_MATERIALIZATION:
            said = describe_asset(event.step_materialization_data.materialization)
        else:
            said = describe_check(event.asset_check_evaluation_data)
        said |= {
            "pipeline.run_id": run.run_id,
            "pipeline.name": run.job_name,
            "pipeline.step": event.step_key,
        }
        yield (
            entry.timestamp,
            {key: value for key, value in said.items() if value is not None},
        )


def otlp_setting(name: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_LOGS_{name}") or os.getenv(
        f"OTEL_EXPORTER_OTLP_{name}"
    )


def send(said: Iterable[tuple[float, dict]]) -> None:
    # The SDK's batching drops records when its queue fills, and hides failures, so they are exported by hand.
    collected = InMemoryLogRecordExporter()
    provider = LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(collected))
    logger = provider.get_logger("runspan_sensors")
    for seconds, attributes in said:
        logger.emit(timestamp=round(seconds * 1e6) * 1000, attributes=attributes)
    records = collected.get_finished_logs()
    exporter = (
        HttpExporter()
        if otlp_setting("PROTOCOL") == "http/protobuf"
        else GrpcExporter()
    )
    try:
        for start in range(0, len(records), RECORDS_PER_REQUEST):
            if (
                exporter.export(records[start : start + RECORDS_PER_REQUEST])
                != LogRecordExportResult.SUCCESS
            ):
                raise ConnectionError(
                    "runspan did not take the run's events: check OTEL_EXPORTER_OTLP_ENDPOINT"
                )
    finally:
        exporter.shutdown()


def sensor_for(status: dg.DagsterRunStatus) -> dg.SensorDefinition:
    @dg.run_status_sensor(
        name=f"runspan_{status.value.lower()}",
        run_status=status,
        monitor_all_code_locations=True,
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def report(context: dg.RunStatusSensorContext) -> None:
        if (
            otlp_setting("ENDPOINT")
            and os.getenv("OTEL_SDK_DISABLED", "").lower() != "true"
        ):
            send(statements(context.instance, context.dagster_run))

    return report


runspan_sensors = [
    sensor_for(dg.DagsterRunStatus[name])
    for name in ("STARTED", "SUCCESS", "FAILURE", "CANCELED")
]
