"""What people look at: the report with its pictures, and the page at /."""
