"""The study's six experiments, run through leery's public functions by `leery paper`."""
