"""What people see: the command line and reports. It parses, calls the library and prints."""
