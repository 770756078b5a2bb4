"""The job file that drills and benchmarks run."""


def job_text(days: int) -> str:
    """It ends in the registry's section, so that more of its keys can follow."""
    return f"""data = "data"
target = "y"
cache_dir = "cache"
[window]
column = "date"
days = {days}
[registry]
path = "registry"
"""
