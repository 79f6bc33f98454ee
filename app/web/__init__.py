"""HTTP matters that every feature shares."""
