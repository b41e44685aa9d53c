"""What each command does, from files to files. They are slow to import, unlike the commands."""
