"""Moved to worker.local.broker.jars."""

from worker.local.broker.jars import KAFKA_VERSION, NoBroker, classpath, java

__all__ = ["KAFKA_VERSION", "NoBroker", "classpath", "java"]
