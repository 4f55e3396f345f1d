"""A partitioned asset with a native check, and a sensor whose one tick launches a run for each partition."""

from collections.abc import Iterator

import dagster as dg
from dagster_otel import traced, traced_sensor

AMOUNTS = {"eu": [20, 35, 12], "us": [48, -5]}


@dg.asset(
    key=["raw", "payments"],
    partitions_def=dg.StaticPartitionsDefinition(list(AMOUNTS)),
    check_specs=[dg.AssetCheckSpec("amounts_are_positive", asset=["raw", "payments"])],
)
@traced()
def raw_payments(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    amounts = AMOUNTS[context.partition_key]
    return dg.MaterializeResult(
        metadata={"dagster/row_count": len(amounts)},
        check_results=[
            dg.AssetCheckResult(
                passed=min(amounts) > 0, description=f"the lowest is {min(amounts)}"
            )
        ],
    )


import_payments = dg.define_asset_job("import_payments", selection=[raw_payments])


@dg.sensor(job=import_payments)
@traced_sensor()
def new_payment_files(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
    for region in AMOUNTS:
        yield dg.RunRequest(run_key=region, partition_key=region)
