"""Runs dbt-core 1.12 with an OTLP exporter, under the span in TRACEPARENT if there is one.

Usage: python traced_dbt.py build --select orders
"""

import os

from dbt.cli.main import cli
from opentelemetry import context, propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
context.attach(propagate.extract({"traceparent": os.environ.get("TRACEPARENT", "")}))

# Despite its name, this switches dbt's spans on for every adapter.
os.environ["DBT_ENGINE_SNOWFLAKE_PROJECTS_OTEL"] = "true"
cli()
