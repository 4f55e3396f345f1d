"""A small CI runner that reports with the attribute names of OpenTelemetry's own package, and prints what it ran."""

import json
import subprocess
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.semconv._incubating.attributes import cicd_attributes as cicd
from opentelemetry.trace import SpanKind

STATUSES = {
    "success": "SUCCESS",
    "failure": "FAILED",
    "timeout": "FAILED",
    "skip": "SKIPPED",
}


def execute(command):
    if command is None:
        return "skip"
    try:
        return (
            "failure"
            if subprocess.run(command, timeout=2, check=False).returncode
            else "success"
        )
    except subprocess.TimeoutExpired:
        return "timeout"


def run(pipeline, run_id, tasks):
    resource = Resource.create(
        {cicd.CICD_PIPELINE_NAME: pipeline, cicd.CICD_PIPELINE_RUN_ID: run_id}
    )
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("ci-runner")
    steps = []
    with tracer.start_as_current_span(
        f"RUN {pipeline}", kind=SpanKind.SERVER
    ) as run_span:
        for number, (step, command) in enumerate(tasks):
            name = step.partition("[")[0]
            with tracer.start_as_current_span(name) as span:
                result = execute(command)
                span.set_attribute(cicd.CICD_PIPELINE_TASK_NAME, name)
                span.set_attribute(cicd.CICD_PIPELINE_TASK_RUN_ID, f"{run_id}-{number}")
                span.set_attribute(cicd.CICD_PIPELINE_TASK_RUN_RESULT, result)
            steps.append({"step": step, "status": STATUSES[result]})
        outcome = "success" if result == "success" else "failure"
        run_span.set_attributes(
            {cicd.CICD_PIPELINE_ACTION_NAME: "RUN", cicd.CICD_PIPELINE_RESULT: outcome}
        )
    provider.shutdown()
    return {
        "source_run_id": run_id,
        "pipeline": pipeline,
        "source": "cicd",
        "status": STATUSES[outcome],
        "steps": steps,
    }


runs = [
    run(
        "release",
        "41",
        [
            ("lint", ["true"]),
            ("test[0]", ["false"]),
            ("test[1]", ["true"]),
            ("deploy", ["true"]),
        ],
    ),
    run(
        "nightly",
        "41",
        [("lint", ["false"]), ("test", ["sleep", "60"]), ("deploy", None)],
    ),
]
print(
    json.dumps(
        {
            "versions": {
                "semantic-conventions": version("opentelemetry-semantic-conventions")
            },
            "runs": runs,
        }
    )
)
