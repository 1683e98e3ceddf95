"""The `sigchart` command.

Its modules import only click at the top, and the rest inside each command, so that help is instant.
"""

import os
import sys
from typing import Any

import click

from sigchart.cli import (
    alarms,
    benchmark_accuracy,
    benchmark_charting,
    benchmark_selection,
    changes,
    evaluate,
    floor_plans,
    history,
    imports,
    keys,
    labels,
    models,
    offline,
    reading,
    reports,
    retention,
    serving,
    sites,
    surveys,
)
from sigchart.errors import SigchartError, describe_problems


class _Command(click.Group):
    """Shows what a user can act on as one line, not as a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (SigchartError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except ValueError as error:
            pydantic = sys.modules.get("pydantic")
            if pydantic and isinstance(error, pydantic.ValidationError):
                raise click.UsageError(describe_problems(error.errors())) from error
            raise


@click.group(
    cls=_Command,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        serving.demo,
        serving.serve,
        serving.worker,
        serving.backup,
        sites.import_file,
        imports.imports,
        sites.export,
        sites.sites,
        floor_plans.floor_plan,
        reports.bridge,
        reports.replay,
        retention.retention,
        retention.erase,
        models.train,
        models.models,
        labels.labels,
        surveys.survey,
        history.history,
        history.stream,
        history.audit,
        alarms.alarms,
        changes.changes,
        keys.keys,
        offline.fit,
        offline.chart,
        offline.locate,
        offline.suggest,
        evaluate.evaluate,
        reading.inspect,
        click.Group(
            "benchmark",
            [
                benchmark_accuracy.accuracy,
                benchmark_charting.charting,
                benchmark_selection.selection,
            ],
            help="Measure the default model's accuracy, or reproduce the papers' experiments.",
        ),
    ],
)
@click.version_option(package_name="sigchart")
def main() -> None:
    """Locate radio devices without line of sight, from few labels."""
    # Whatever a command or the service writes may show where people are.
    os.umask(0o077)
