"""Speed through every interface, beside peers."""
