"""dbt on DuckDB. One test warns and one fails, so the last model is never built."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets
from dagster_otel.dbt import traced_dbt

project = DbtProject(Path(__file__).parent / "dbt")


@dbt_assets(manifest=project.manifest_path)
@traced_dbt()
def dbt_models(context: dg.AssetExecutionContext, dbt: DbtCliResource) -> Iterator:
    yield from dbt.cli(["build"], context=context).stream()


build_warehouse = dg.define_asset_job("build_warehouse", selection=[dbt_models])
