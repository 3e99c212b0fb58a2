"""A folder for `sys.path`, through which the Pythons that a script starts get slimlite too."""
