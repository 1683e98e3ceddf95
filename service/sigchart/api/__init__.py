"""The HTTP API. Routes are a few lines that call a workflow."""
