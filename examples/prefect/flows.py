"""Flows for Prefect 3."""

from prefect import flow, tags, task
from prefect.cache_policies import INPUTS
from prefect.runtime import flow_run, task_run
from prefect.states import Cancelled, Failed


@task(retries=1)
def extract():
    if task_run.run_count == 1:
        raise ConnectionError("the shop's database closed the connection")
    return [120, 35, 80]


@task(cache_policy=INPUTS, persist_result=True)
def exchange_rate(currency):
    return 1.1


@task
def convert(amounts, rate):
    return [amount * rate for amount in amounts]


@task
def load(region):
    print(f"loading {region}")


@task
def render():
    print("rendering")


@flow
def report():
    render()


@flow(flow_run_name="orders-{day}")
def orders(day):
    # Passing futures is what tells Prefect, and so runspan, of a dependency.
    converted = convert.submit(extract.submit(), exchange_rate.submit("EUR"))
    load.map(["eu", "us"], wait_for=[converted]).wait()
    report()


@task(retries=1, retry_delay_seconds=0.1)
def count():
    raise ValueError("a negative quantity")


@task
def audit():
    return Failed(message="the totals differ")


@task
def reorder(quantities):
    print("reordering")


@flow
def stock():
    audit(return_state=True)
    quantities = count.submit()
    reorder.submit(quantities).wait()
    quantities.result()


@flow(flow_run_name="approval")
def approval():
    return Failed(message="the figures have not been approved")


@flow(flow_run_name="cleanup")
def cleanup():
    return Cancelled(message="nothing to clean")


@flow(flow_run_name="export", retries=1)
def export():
    render()
    if flow_run.run_count == 1:
        raise ConnectionError("the bucket did not answer")


if __name__ == "__main__":
    # Prefect does not send a flow's name. This tag gives runspan one.
    with tags("pipeline:orders"):
        orders("2027-01-01")
        # The exchange rate is now cached.
        orders("2027-01-02")
    for other in (stock, stock, approval, cleanup, export):
        other(return_state=True)
