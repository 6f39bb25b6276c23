"""Records that revise others: their ids, which version is newest, and what that changes."""
