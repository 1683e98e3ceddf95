"""Judging charts and positions against the truth. Only `figures` imports matplotlib."""
