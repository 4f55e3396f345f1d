"""An op job: two roots, a retry, dynamic mapping, a nested graph and a step that fails until it is re-executed."""

from collections.abc import Iterator

import dagster as dg
from dagster_otel import traced, traced_schedule
from opentelemetry import trace


@dg.op(retry_policy=dg.RetryPolicy(max_retries=2))
@traced()
def fetch_orders(context: dg.OpExecutionContext) -> list[str]:
    if context.retry_number == 0:
        raise ConnectionError("the shop's API timed out")
    return ["ada", "bo", "ada"]


@dg.op
@traced()
def fetch_regions() -> dict[str, str]:
    return {"ada": "eu", "bo": "us"}


@dg.op(out=dg.DynamicOut(list))
@traced()
def split_by_region(
    orders: list[str], regions: dict[str, str]
) -> Iterator[dg.DynamicOutput[list]]:
    for region in sorted(set(regions.values())):
        yield dg.DynamicOutput(
            [order for order in orders if regions[order] == region], mapping_key=region
        )


@dg.op
@traced()
def load(orders: list) -> int:
    trace.get_current_span().set_attribute("pipeline.rows_written", len(orders))
    return len(orders)


@dg.op
@traced()
def render(counts: list[int]) -> str:
    return f"{sum(counts)} orders"


@dg.op
@traced()
def upload(context: dg.OpExecutionContext, report: str) -> str:
    if context.run.parent_run_id is None:
        raise PermissionError("the reports bucket is read-only")
    return report


@dg.graph
def publish(counts: list[int]) -> str:
    return upload(render(counts))


@dg.op
@traced()
def announce(context: dg.OpExecutionContext, report: str) -> None:
    context.log.info(report)


@dg.job
def daily_orders() -> None:
    announce(
        publish(split_by_region(fetch_orders(), fetch_regions()).map(load).collect())
    )


@dg.schedule(job=daily_orders, cron_schedule="0 2 * * *")
@traced_schedule()
def nightly(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
    return dg.RunRequest()
