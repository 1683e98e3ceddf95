"""The worker: training jobs and recurring chores, outside the API's process."""
