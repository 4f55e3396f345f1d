"""The `pipeline.*` convention with the plain OpenTelemetry SDK. Nothing here is specific to this ETL."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# Both providers send what is left when the process exits.
spans = TracerProvider()
spans.add_span_processor(
    BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=1000)
)
logs = LoggerProvider()
logs.add_log_record_processor(
    BatchLogRecordProcessor(OTLPLogExporter(), schedule_delay_millis=1000)
)
tracer = spans.get_tracer("etl")
logger = logs.get_logger("etl")


def prefixed(values: dict) -> dict:
    return {
        f"pipeline.{key}": value for key, value in values.items() if value is not None
    }


@contextmanager
def node(kind: str, label: str, **values: object) -> Iterator[None]:
    """A run, step or asset. The span reports its end, and a log record its start."""
    parent = trace.get_current_span().get_span_context()
    attributes = prefixed({"kind": kind, **values})
    with tracer.start_as_current_span(label, attributes=attributes):
        parent_id = trace.format_span_id(parent.span_id) if parent.is_valid else None
        name = {} if kind == "run" else {kind: label}
        logger.emit(
            attributes=attributes
            | prefixed({"status": "RUNNING", "parent_span_id": parent_id, **name})
        )
        yield


def note(values: dict) -> None:
    """Sets counters, a watermark and the like on the current node."""
    trace.get_current_span().set_attributes(prefixed(values))


def progress(done: int, total: int) -> None:
    values = {"progress.done": done, "progress.total": total}
    logger.emit(attributes=prefixed(values))
    note(values)


def batch(event_type: str, rows: int, seconds: float) -> None:
    # A log record, since a span keeps only 128 events.
    logger.emit(
        event_name="pipeline.batch",
        attributes={"event_type": event_type, "rows": rows, "dt_ms": seconds * 1000},
    )


def records(stage: str, ids: list[str], status: str = "SUCCESS") -> None:
    if ids:
        tracer.start_span(
            stage,
            attributes=prefixed({"kind": "record", "record_id": ids, "status": status}),
        ).end()


def check(asset: str, name: str, problem: str | None) -> None:
    values = {
        "kind": "check",
        "asset": asset,
        "status": "FAIL" if problem else "PASS",
        "error": problem,
    }
    tracer.start_span(name, attributes=prefixed(values)).end()
