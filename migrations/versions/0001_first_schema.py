"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", Id, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("sites", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_api_keys")),
        sa.UniqueConstraint("digest", name=op.f("uq_api_keys_digest")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sites",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("has_delays", sa.Boolean(), nullable=False),
        sa.Column("measurements", Id, nullable=False),
        sa.Column("labels", Id, nullable=False),
        sa.Column("active_model", Id, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sites")),
        sa.UniqueConstraint("name", name=op.f("uq_sites_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "worker_counts",
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("series", name=op.f("pk_worker_counts")),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("beat", Id, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
    )
    op.create_table(
        "activations",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("version", Id, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_activations_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_activations")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_activations_site_id_id"), "activations", ["site_id", "id"], unique=False
    )
    op.create_table(
        "alarms",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("station", sa.Text(), nullable=True),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("raised_at", sa.Double(), nullable=False),
        sa.Column("cleared_at", sa.Double(), nullable=True),
        sa.Column("acknowledged_at", sa.Double(), nullable=True),
        sa.Column("acknowledged_by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_alarms_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alarms")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_alarms_active_site_id_id"), "alarms", ["active", "site_id", "id"], unique=False
    )
    op.create_index(op.f("ix_alarms_site_id_id"), "alarms", ["site_id", "id"], unique=False)
    op.create_table(
        "assemblies",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("accepted", Id, nullable=False),
        sa.Column("duplicates", Id, nullable=False),
        sa.Column("late", Id, nullable=False),
        sa.Column("refused", Id, nullable=False),
        sa.Column("pending", Id, nullable=False),
        sa.Column("assembled", Id, nullable=False),
        sa.Column("below_quorum", Id, nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_assemblies_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", name=op.f("pk_assemblies")),
    )
    op.create_table(
        "devices",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=True),
        sa.Column("tracker", sa.LargeBinary(), nullable=True),
        sa.Column("zones", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_devices_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_devices")),
        sa.UniqueConstraint("site_id", "name", name=op.f("uq_devices_site_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_devices_name"), "devices", ["name"], unique=False)
    op.create_index(op.f("ix_devices_site_id_id"), "devices", ["site_id", "id"], unique=False)
    op.create_table(
        "fixes",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("radius90_m", sa.Double(), nullable=False),
        sa.Column("semi_major_m", sa.Double(), nullable=False),
        sa.Column("semi_minor_m", sa.Double(), nullable=False),
        sa.Column("angle_deg", sa.Double(), nullable=False),
        sa.Column("model", Id, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_fixes_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "device", "timestamp", name=op.f("pk_fixes")),
    )
    op.create_index(
        op.f("ix_fixes_site_id_received_at"), "fixes", ["site_id", "received_at"], unique=False
    )
    op.create_table(
        "floor_plans",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("x_m", sa.Double(), nullable=False),
        sa.Column("y_m", sa.Double(), nullable=False),
        sa.Column("width_m", sa.Double(), nullable=False),
        sa.Column("height_m", sa.Double(), nullable=False),
        sa.Column("uploaded_at", sa.Double(), nullable=False),
        sa.Column("width_px", sa.Integer(), nullable=False),
        sa.Column("height_px", sa.Integer(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("image", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_floor_plans_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", name=op.f("pk_floor_plans")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("training", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("model", Id, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_jobs_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_jobs_site_id_id"), "jobs", ["site_id", "id"], unique=False)
    op.create_index(op.f("ix_jobs_state"), "jobs", ["state"], unique=False)
    op.create_table(
        "measurements",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("timestamp", sa.Double(), nullable=True),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("path_gain_db", sa.LargeBinary(), nullable=False),
        sa.Column("first_tap_delay_ns", sa.LargeBinary(), nullable=True),
        sa.Column("cir", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_measurements_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_measurements")),
        sa.UniqueConstraint("site_id", "digest", name=op.f("uq_measurements_site_id_digest")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_measurements_site_id_device_id"),
        "measurements",
        ["site_id", "device", "id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_measurements_site_id_device_timestamp"),
        "measurements",
        ["site_id", "device", "timestamp"],
        unique=False,
    )
    op.create_index(
        op.f("ix_measurements_site_id_id"), "measurements", ["site_id", "id"], unique=False
    )
    op.create_table(
        "model_files",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("version", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_model_files_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "version", "name", name=op.f("pk_model_files")),
    )
    op.create_table(
        "models",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("version", Id, nullable=False),
        sa.Column("card", sa.JSON(), nullable=False),
        sa.Column("promotion", sa.JSON(), nullable=False),
        sa.Column("size_bytes", Id, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_models_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "version", name=op.f("pk_models")),
    )
    op.create_table(
        "monitors",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("snapshots", Id, nullable=True),
        sa.Column("updated_at", sa.Double(), nullable=True),
        sa.Column("stations", sa.JSON(), nullable=True),
        sa.Column("reviewed_measurements", Id, nullable=True),
        sa.Column("reviewed_labels", Id, nullable=True),
        sa.Column("reviewed_model", Id, nullable=True),
        sa.Column("reviewed_job", Id, nullable=True),
        sa.Column("history", sa.LargeBinary(), nullable=True),
        sa.Column("history_of", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_monitors_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", name=op.f("pk_monitors")),
    )
    op.create_table(
        "retention",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("unlabelled_days", sa.Double(), nullable=True),
        sa.Column("fixes_days", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_retention_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", name=op.f("pk_retention")),
    )
    op.create_table(
        "snapshots",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("marks", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_snapshots_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_snapshots")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_snapshots_site_id_key"), "snapshots", ["site_id", "key"], unique=False)
    op.create_index(
        op.f("ix_snapshots_state_due_at"), "snapshots", ["state", "due_at"], unique=False
    )
    op.create_table(
        "survey_rounds",
        sa.Column("site_id", Id, nullable=False),
        sa.Column("number", Id, nullable=False),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("strategy", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("job", Id, nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_survey_rounds_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("site_id", "number", name=op.f("pk_survey_rounds")),
    )
    op.create_table(
        "survey_tasks",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("round", Id, nullable=False),
        sa.Column("order", sa.Integer(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("round_trip_error_m", sa.Double(), nullable=True),
        sa.Column("for_evaluation", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("surveyor", sa.Text(), nullable=True),
        sa.Column("claim_expires_at", sa.Double(), nullable=True),
        sa.Column("visited_x", sa.Double(), nullable=True),
        sa.Column("visited_y", sa.Double(), nullable=True),
        sa.Column("labels", sa.Integer(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_survey_tasks_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_survey_tasks")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_survey_tasks_site_id_round_order"),
        "survey_tasks",
        ["site_id", "round", "order"],
        unique=False,
    )
    op.create_table(
        "webhooks",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=True),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("delivered", Id, nullable=False),
        sa.Column("dropped", Id, nullable=False),
        sa.Column("failures", Id, nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_webhooks_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_webhooks_site_id"), "webhooks", ["site_id"], unique=False)
    op.create_table(
        "labels",
        sa.Column("id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("accuracy_m", sa.Double(), nullable=True),
        sa.Column("round", Id, nullable=True),
        sa.Column("chosen", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("retracted_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["id"], ["measurements.id"], name=op.f("fk_labels_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_labels_site_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_labels")),
    )
    op.create_index(op.f("ix_labels_site_id_id"), "labels", ["site_id", "id"], unique=False)
    op.create_index(
        op.f("ix_labels_site_id_retracted_at_id"),
        "labels",
        ["site_id", "retracted_at", "id"],
        unique=False,
    )
    op.create_index(
        op.f("ix_labels_site_id_round_id"), "labels", ["site_id", "round", "id"], unique=False
    )
    op.create_index(
        op.f("ix_labels_site_id_source_id"), "labels", ["site_id", "source", "id"], unique=False
    )
    op.create_table(
        "queued_events",
        sa.Column("id", Id, nullable=False),
        sa.Column("webhook_id", Id, nullable=False),
        sa.Column("site_id", Id, nullable=False),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("lane", sa.SmallInteger(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("set_aside_until", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["site_id"], ["sites.id"], name=op.f("fk_queued_events_site_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["webhook_id"],
            ["webhooks.id"],
            name=op.f("fk_queued_events_webhook_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_queued_events")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_queued_events_created_at"), "queued_events", ["created_at"], unique=False
    )
    op.create_index(
        op.f("ix_queued_events_site_id_device"),
        "queued_events",
        ["site_id", "device"],
        unique=False,
    )
    op.create_index(
        op.f("ix_queued_events_webhook_id_lane_id"),
        "queued_events",
        ["webhook_id", "lane", "id"],
        unique=False,
    )
    op.create_table(
        "reports",
        sa.Column("snapshot_id", Id, nullable=False),
        sa.Column("station", sa.Integer(), nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=True),
        sa.Column("first_tap_delay_ns", sa.Double(), nullable=True),
        sa.Column("signal", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["snapshot_id"],
            ["snapshots.id"],
            name=op.f("fk_reports_snapshot_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("snapshot_id", "station", name=op.f("pk_reports")),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Taps are noise to a compressor, and trying costs more than writing them.
        op.execute("ALTER TABLE measurements ALTER COLUMN cir SET STORAGE EXTERNAL")
