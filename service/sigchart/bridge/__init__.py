"""Clients that carry reports to the service: from an MQTT broker, a file or the simulator."""
