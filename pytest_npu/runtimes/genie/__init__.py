"""Qualcomm Genie, through genie-t2t-run."""
