"""Scripts that run in child processes. They import nothing of zoodoctor, so any Python can run them.

Each is called as `python WORKER JOB RESULT`, and both files are JSON.
"""
