"""Asking for training, and following or cancelling it."""

from sigchart.errors import Conflict, Forbidden
from sigchart.runtime.service import Service
from sigchart.schemas.common import Page, Paging
from sigchart.schemas.keys import Key
from sigchart.schemas.models import Job, Training
from sigchart.storage import jobs, sites


def submit(service: Service, name: str, training: Training) -> Job:
    with service.database.write() as connection:
        site = sites.get(connection, name, lock=True)
        if not (site.measurements or site.definition.locates_unmeasured):
            raise Conflict(f"site {name!r} has no measurements to train on")
        return Job.model_validate(jobs.add(connection, site, training))


def get(service: Service, key: Key, job_id: int) -> Job:
    with service.database.read() as connection:
        job = Job.model_validate(jobs.get(connection, job_id))
    if key.sites is not None and job.site not in key.sites:  # The site's name is not for this key.
        raise Forbidden(f"the key is limited to some sites, and does not cover job {job_id}")
    if job.state == "succeeded":
        # Whoever has seen the job end expects its model to answer the very next request.
        service.sites.refresh(job.site)
    return job


def listed(service: Service, name: str, paging: Paging) -> Page[Job]:
    with service.database.read() as connection:
        rows = jobs.listed(connection, sites.get(connection, name), paging)
    return Page.of(rows, paging, Job.model_validate)


def cancel(service: Service, key: Key, job_id: int) -> Job:
    """End a job. One that has ended already stays as it is."""
    get(service, key, job_id)
    with service.database.write() as connection:
        jobs.end(connection, job_id, "cancelled")
    return get(service, key, job_id)
