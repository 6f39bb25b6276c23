"""The versioned bytes that Theta keeps in Kafka, and their migrations."""
