"""A model reviews the architecture against versioned rubrics. For developers; not in the wheel."""
