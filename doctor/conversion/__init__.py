"""One intended conversion: which model, with which release and JSON, and what would come of it."""
