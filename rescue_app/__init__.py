"""Pipeline Rescue: Healthy only on live evidence; otherwise Needs review."""
