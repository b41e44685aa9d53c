"""Implants as solids that can be laid on a grid: shapes, closed surfaces and scans."""
