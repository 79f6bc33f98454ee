"""The durable queue, which is DBOS's, as seen by whoever submits jobs."""

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from app.storage.database import Database

APPLICATION = "maxmargin"
QUEUE = "training"
WORKFLOW = "train"
# DBOS's default follows the source code, which would strand queued jobs at every upgrade.
VERSION = "1"


class Queue:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_url=database.url,
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def set_concurrency(self, slots: int) -> None:
        self._client.register_queue(QUEUE, worker_concurrency=slots, polling_interval_sec=0.1)

    def add(self, connection: sa.Connection, job: str) -> None:
        """The job is queued if, and only if, the transaction commits."""
        options = EnqueueOptions(workflow_name=WORKFLOW, queue_name=QUEUE, workflow_id=job, app_version=VERSION)
        self._client.enqueue_in_transaction(connection, options, job)

    def remove(self, job: str) -> None:
        self._client.delete_workflow(job)
