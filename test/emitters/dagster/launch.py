import importlib

import dagster as dg


def job_in(module, name):
    return importlib.import_module(module).defs.resolve_job_def(name)


def execute(instance, module, job_name, **options):
    """Runs a job with its own executor, and returns the run's id."""
    job = dg.build_reconstructable_job(
        "launch", "job_in", reconstructable_args=(module, job_name)
    )
    with dg.execute_job(job, instance, **options) as result:
        return result.run_id
