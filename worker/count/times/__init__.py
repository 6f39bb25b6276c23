"""Event times from text: the forms that need no option, --time-format, and several fields."""
