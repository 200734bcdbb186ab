"""One file for each command. A command imports what is slow inside its function, to keep --help quick."""
