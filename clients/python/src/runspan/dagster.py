"""Sends Dagster's own record of each run to runspan, for sites where runspan cannot reach Dagster's webserver.

Add `runspan_sensor` to `Definitions(sensors=...)` in one code location. It sends OTLP log
records to the endpoint in the standard OTEL_EXPORTER_OTLP_* variables, and does nothing when there is none.
"""

import json
import os
import time
from datetime import datetime, timezone
from typing import Any

import dagster as dg
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import (
    OTLPLogExporter as GrpcExporter,
)
from opentelemetry.exporter.otlp.proto.http.log_exporter import (
    OTLPLogExporter as HttpExporter,
)
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import (
    InMemoryLogRecordExporter,
    LogRecordExportResult,
    SimpleLogRecordProcessor,
)

Json = dict[str, Any]

# runspan reads the events under the names that Dagster's GraphQL API gives them.
EVENT_NAMES = {
    "PIPELINE_ENQUEUED": "RunEnqueuedEvent",
    "PIPELINE_START": "RunStartEvent",
    "PIPELINE_CANCELING": "RunCancelingEvent",
    "PIPELINE_FAILURE": "RunFailureEvent",
    "STEP_START": "ExecutionStepStartEvent",
    "STEP_RESTARTED": "ExecutionStepRestartEvent",
    "STEP_SUCCESS": "ExecutionStepSuccessEvent",
    "STEP_UP_FOR_RETRY": "ExecutionStepUpForRetryEvent",
    "STEP_FAILURE": "ExecutionStepFailureEvent",
    "STEP_SKIPPED": "ExecutionStepSkippedEvent",
    "ENGINE_EVENT": "EngineEvent",
    "ASSET_MATERIALIZATION_PLANNED": "AssetMaterializationPlannedEvent",
    "ASSET_MATERIALIZATION": "MaterializationEvent",
    "ASSET_CHECK_EVALUATION_PLANNED": "AssetCheckEvaluationPlannedEvent",
    "ASSET_CHECK_EVALUATION": "AssetCheckEvaluationEvent",
}
METADATA_FIELDS: dict[type, str] = {
    dg.TextMetadataValue: "text",
    dg.UrlMetadataValue: "url",
    dg.PathMetadataValue: "path",
    dg.IntMetadataValue: "intRepr",
    dg.FloatMetadataValue: "floatValue",
    dg.BoolMetadataValue: "boolValue",
}
INPUT_TAG = "dagster/input_event_pointer/"
RUNS_PER_TICK = 100
SECONDS_PER_TICK = 20
# A change is stamped by the worker that made it, a little before it can be read.
OVERLAP_SECONDS = 30
# This is less than the overlap, so a run that waits is read again.
RETRY_TAG_WAIT_SECONDS = 15
MAX_RECORD_BYTES = 15_000_000
# What kept a run's details from being sent may pass, as when Dagster's database is busy.
RETRIES = 10
RETRY_AFTER_SECONDS = 60
HEARTBEAT_SECONDS = 30


def describe_error(error: Any) -> Json:
    chain = []
    while error:
        chain.append(
            {
                "message": error.message,
                "className": error.cls_name,
                "stack": list(error.stack),
            }
        )
        error = error.cause or error.context
    return {**chain[0], "errorChain": [{"error": link} for link in chain[1:]]}


def describe_metadata(metadata: Any) -> list[Json]:
    return [
        {"label": label, field: str(entry.value) if field == "intRepr" else entry.value}
        for label, entry in metadata.items()
        # JSON has no NaN or infinity.
        if (field := METADATA_FIELDS.get(type(entry)))
        and str(entry.value) not in ("nan", "inf", "-inf")
    ]


def describe_event(entry: dg.EventLogEntry) -> Json:
    event = entry.get_dagster_event()
    data: Any = event.event_specific_data
    name = EVENT_NAMES[event.event_type_value]
    said: Json = {
        "__typename": name,
        "timestamp": str(int(entry.timestamp * 1000)),
        "stepKey": event.step_key,
    }
    if name == "MaterializationEvent":
        said["assetKey"] = {"path": data.materialization.asset_key.path}
        said["partition"] = data.materialization.partition
        said["metadataEntries"] = describe_metadata(data.materialization.metadata)
    elif name == "AssetCheckEvaluationEvent":
        said["evaluation"] = {
            "checkName": data.check_name,
            "assetKey": {"path": data.asset_key.path},
            "success": data.passed,
            "severity": data.severity.value,
            "description": data.description,
            "partition": getattr(data, "partition", None),
            "metadataEntries": describe_metadata(data.metadata)
            + [
                {"label": label, "jsonString": json.dumps(entry.value)}
                for label, entry in data.metadata.items()
                if isinstance(entry, dg.JsonMetadataValue)
            ],
        }
    elif name.endswith("PlannedEvent"):
        said["assetKey"] = {"path": data.asset_key.path}
        if hasattr(data, "check_name"):
            said["checkName"] = data.check_name
    elif not name.endswith(("StartEvent", "SuccessEvent")):
        said["message"] = event.message or ""
        if getattr(data, "error", None):
            said["error"] = describe_error(data.error)
    return said


def describe_plan(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Json | None:
    if not run.execution_plan_snapshot_id:
        return None
    plan = instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id)
    if not plan:
        return None
    return {
        "steps": [
            {
                "key": step.key,
                "inputs": [
                    {"dependsOn": [{"key": key} for key in each.upstream_step_keys]}
                    for each in step.inputs
                ],
            }
            for step in plan.steps
        ]
    }


def describe_status(record: dg.RunRecord) -> Json:
    run = record.dagster_run
    origin = run.remote_job_origin
    return {
        "runId": run.run_id,
        "jobName": run.job_name,
        "status": run.status.value,
        "creationTime": record.create_timestamp.timestamp(),
        "updateTime": record.update_timestamp.timestamp(),
        "endTime": record.end_time,
        "parentRunId": run.parent_run_id,
        # A launcher's settings, such as dagster-k8s/config, may hold secrets.
        "tags": [
            {"key": key, "value": value}
            for key, value in run.tags.items()
            if not value.lstrip().startswith("{")
        ],
        "repositoryOrigin": origin and {"repositoryLocationName": origin.location_name},
    }


def describe_run(instance: dg.DagsterInstance, record: dg.RunRecord) -> str:
    run = record.dagster_run
    kinds = {dg.DagsterEventType(name) for name in EVENT_NAMES}
    entries = instance.all_logs(run.run_id, of_type=kinds)
    inputs: dict[str, list[str]] = {}
    partitions: dict[str, list[str]] = {}
    for entry in entries:
        data: Any = entry.get_dagster_event().event_specific_data
        if made := getattr(data, "materialization", None):
            inputs[made.asset_key.to_user_string()] = [
                tag.removeprefix(INPUT_TAG)
                for tag in made.tags or {}
                if tag.startswith(INPUT_TAG)
            ]
        elif (
            entry.get_dagster_event().is_asset_materialization_planned
            and data.partition
        ):
            asset = data.asset_key.to_user_string()
            partitions.setdefault(asset, []).append(data.partition)
    whole = json.dumps(
        {
            "run": {
                **describe_status(record),
                "stepKeysToExecute": run.step_keys_to_execute,
                "executionPlan": describe_plan(instance, run),
            },
            "events": [describe_event(entry) for entry in entries],
            "inputs": inputs,
            "partitions": partitions,
        }
    )
    if len(whole) > MAX_RECORD_BYTES:
        raise ValueError(f"its record is over {MAX_RECORD_BYTES // 1_000_000} MB")
    return whole


def otlp_setting(name: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_LOGS_{name}") or os.getenv(
        f"OTEL_EXPORTER_OTLP_{name}"
    )


def send(body: str, attributes: dict[str, str]) -> None:
    # The SDK's batching hides failures, so the record is exported by hand.
    collected = InMemoryLogRecordExporter()
    provider = LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(SimpleLogRecordProcessor(collected))
    logger = provider.get_logger("runspan.dagster")
    logger.emit(body=body, attributes=attributes)
    is_http = otlp_setting("PROTOCOL") == "http/protobuf"
    exporter = HttpExporter() if is_http else GrpcExporter()
    try:
        result = exporter.export(collected.get_finished_logs())
    finally:
        exporter.shutdown()
    if result != LogRecordExportResult.SUCCESS:
        raise ConnectionError(
            "runspan did not take a record: check OTEL_EXPORTER_OTLP_ENDPOINT"
        )


def report(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """Sends a run's record or, failing that, its status alone. Returns whether it was the whole."""
    attributes = {"pipeline.run_id": record.dagster_run.run_id}
    try:
        send(describe_run(instance, record), attributes)
        return True
    except Exception as error:
        # If runspan is away this fails too, and with it the tick.
        problem = f"{type(error).__name__}: {error}"[:500]
        send(
            json.dumps({"run": describe_status(record), "problem": problem}), attributes
        )
        return False


def retry_oldest(instance: dg.DagsterInstance, retries: dict[str, Json]) -> None:
    """Tries one run again, so that no number of them can fill a tick."""
    run_id = min(retries, key=lambda each: retries[each]["at"], default=None)
    if run_id is None or retries[run_id]["at"] > time.time():
        return
    left = retries.pop(run_id)["left"] - 1
    record = instance.get_run_record_by_id(run_id)
    if record and not report(instance, record) and left > 0:
        retries[run_id] = {"at": time.time() + RETRY_AFTER_SECONDS, "left": left}


def awaits_retry_tag(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """Dagster says whether it will retry a run just after it has failed. Sent before that, the run would raise an alert."""
    return (
        instance.run_retries_enabled
        and record.dagster_run.status == dg.DagsterRunStatus.FAILURE
        and "dagster/will_retry" not in record.dagster_run.tags
        and time.time() - record.update_timestamp.timestamp() < RETRY_TAG_WAIT_SECONDS
    )


@dg.sensor(minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
def runspan_sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Sends each run whose status has changed. A tick that fails leaves the cursor, so the next one tries again."""
    is_off = os.getenv("OTEL_SDK_DISABLED", "").lower() == "true"
    if is_off or not otlp_setting("ENDPOINT"):
        return dg.SkipReason("No OTLP endpoint is set.")
    instance, began = context.instance, time.time()
    if not context.cursor:
        # This tick sends nothing, since one that failed would not keep the time to start from.
        since = began - OVERLAP_SECONDS
        start = {"since": since, "sent": {}, "retries": {}, "beat_at": 0}
        context.update_cursor(json.dumps(start))
        return dg.SkipReason("Runs will be sent to runspan from the next tick.")
    cursor: Json = json.loads(context.cursor)
    since, sent, retries = cursor["since"], cursor["sent"], cursor["retries"]
    changed = dg.RunsFilter(
        updated_after=datetime.fromtimestamp(since, timezone.utc),
        # A worker whose clock is ahead must not move the cursor past other runs.
        updated_before=datetime.fromtimestamp(began, timezone.utc),
    )
    count = 0
    for record in instance.get_run_records(
        changed, len(sent) + RUNS_PER_TICK, order_by="update_timestamp", ascending=True
    ):
        run_id, updated = record.dagster_run.run_id, record.update_timestamp.timestamp()
        if sent.get(run_id) != updated and not awaits_retry_tag(instance, record):
            retries.pop(run_id, None)
            if not report(instance, record):
                retries[run_id] = {"at": began + RETRY_AFTER_SECONDS, "left": RETRIES}
            sent[run_id] = updated
            count += 1
        since = max(since, updated - OVERLAP_SECONDS)
        if time.time() - began > SECONDS_PER_TICK:
            break
    retry_oldest(instance, retries)
    # This tells runspan to expect a record of each run, and not to judge by its spans.
    if began - cursor["beat_at"] > HEARTBEAT_SECONDS:
        send("", {})
        cursor["beat_at"] = began
    recent = {run_id: updated for run_id, updated in sent.items() if updated > since}
    context.update_cursor(json.dumps({**cursor, "since": since, "sent": recent}))
    return dg.SkipReason(f"Sent {count} runs to runspan.")
