"""Files on other machines: fetching them, and what is kept of each."""
