"""Campaigns: agents on many machines that share one search through a folder."""
