"""An index of source code that follows the files, and the tools that query it.

Building and querying need the standard library alone, so that they run in any container with
Python 3.12. That is why records here are tuples, and not pydantic models.
"""
