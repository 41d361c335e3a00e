"""What every other package builds on: errors, options, logging, files, threads and plain data types."""
