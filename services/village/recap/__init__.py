"""What happened in a span of time, counted from the record. It only reads, and prints nothing."""
