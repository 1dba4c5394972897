"""Dealings with the user and the operating system: errors, progress, files and memory."""
