"""What the commands that run once do with Kafka."""
