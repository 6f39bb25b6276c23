"""What a table comes wrapped in: compression, a zip archive or a workbook."""
