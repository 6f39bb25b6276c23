"""The JSON API and its event streams. See docs/http.md."""
