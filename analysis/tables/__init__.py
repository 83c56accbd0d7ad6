"""One module for each subject of a report. Each turns pairs into tables."""
