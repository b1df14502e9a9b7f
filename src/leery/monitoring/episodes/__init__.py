"""What is made of the detectors' stops: episodes of change and of harm, their events, and the stream's history."""
