"""The one reader of users' tables: measurements, inputs, experiments and lists of cells."""

from mechanobio.core.spreadsheets.sheet import Columns, Spreadsheet, as_text

__all__ = ["Columns", "Spreadsheet", "as_text"]
