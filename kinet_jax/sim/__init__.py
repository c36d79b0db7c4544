"""The simulated table: scenes, physics, rendering and random pushes."""
