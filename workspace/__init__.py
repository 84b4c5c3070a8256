"""Everything that is done with git, as blocking functions. runner.py runs the commands.

The files here read or stage a checkout, and any folder may use them. Each folder has one job.
"""
