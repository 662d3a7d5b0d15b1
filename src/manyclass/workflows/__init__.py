"""Jobs on files, which the command line calls and Python can too."""
