"""From a person's approval to proof, or not, that health came back."""
