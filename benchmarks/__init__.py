"""Speed, measured beside its yardsticks on real PostgreSQL and gunicorn."""
