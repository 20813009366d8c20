"""Files of rows and columns, for data and for logs. Importing a module here loads PyArrow."""
