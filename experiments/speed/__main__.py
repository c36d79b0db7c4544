from experiments.speed import launcher
from experiments.speed.options import Options
from kinet_jax.cli import flags

if __name__ == "__main__":
    flags.launch(Options, launcher.run, program="speed")
