"""The use cases that the widget, the command and the Python API share. No Qt."""
