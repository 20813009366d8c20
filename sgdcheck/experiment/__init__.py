"""From a config's settings to an experiment that is known to be runnable."""
