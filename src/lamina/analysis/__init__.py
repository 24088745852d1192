"""Read-only questions about IR. Import the module of the analysis that you need."""
