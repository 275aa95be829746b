"""Reads a workbook's sheet as CSV. openpyxl is slow to import, so this is loaded only when needed."""
