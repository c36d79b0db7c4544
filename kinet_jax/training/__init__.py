"""The train step, the resumable loop and the stages of a run."""
