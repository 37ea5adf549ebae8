"""What is normal for a pipeline, and how today differs. Only a required volume check affects the verdict."""
