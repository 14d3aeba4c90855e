"""Reads the record for signs of trouble. A finding is a lead for the operator, and changes nothing."""
