"""The models that KINet is compared with. Lengths are in metres, as in the simulator."""
