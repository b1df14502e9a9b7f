"""A monitor's timeline: its sentences, its page and the sidecar's live page."""
