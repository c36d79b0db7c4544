"""Keypoints, calibration, the interaction network, the decoder and their losses."""
