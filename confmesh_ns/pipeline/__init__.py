"""The stages put together, behind the Python API and the commands. Start reading at reconstruct.py."""
