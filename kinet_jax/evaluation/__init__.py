"""Metrics, closed-loop trials and the report."""
