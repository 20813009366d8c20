"""Running experiments to their verdicts: units of work, where they run, and stored runs."""
