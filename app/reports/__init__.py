"""Reports, certificates and rows."""
