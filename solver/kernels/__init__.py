"""Margins in the space of a kernel. The n × n matrix is never formed."""
