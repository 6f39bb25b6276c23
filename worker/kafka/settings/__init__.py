"""Client properties, TLS and logins."""
