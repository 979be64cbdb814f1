"""One module for each format. Its FORMAT is a class that fits `Model`; no list names it."""
