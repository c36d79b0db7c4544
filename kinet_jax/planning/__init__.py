"""Sampling MPC, goal matching and GraphMPC."""
