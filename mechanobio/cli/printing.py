"""Messages, printed once however many ranks there are."""

import typer


def say(message: str, err: bool = False) -> None:
    from mpi4py import MPI  # slow to start, and `--help` has no need of it

    if MPI.COMM_WORLD.rank == 0:
        typer.echo(message, err=err)
