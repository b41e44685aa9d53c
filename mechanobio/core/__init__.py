"""What every model shares: case files, units, results, errors and MPI."""
